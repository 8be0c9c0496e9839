// How close does a pipelined TMA copy come to cudaMemcpy? Each warp runs a pipeline of its own.
#include <shmoo/diagnostic.cuh>
#include <shmoo/mbarrier.cuh>
#include <shmoo/tma.cuh>

namespace SHMOO_VARIANT {

using namespace shmoo;

constexpr int kRowWords = 256;  // the widest box; one row is 1 KiB
constexpr int kRowBytes = kRowWords * sizeof(uint32_t);
constexpr int kMostWarps = 8, kMostStages = 16;
constexpr int kWarmUps = 3;

struct Pipeline {
  int tile_rows, stages, tiles, tiles_per_warp;
  bool drop_last_tile;
};

__global__ void copy_tiles(const __grid_constant__ CUtensorMap source, const __grid_constant__ CUtensorMap destination,
                           Pipeline pipeline, Watchdog watchdog) {
  extern __shared__ __align__(128) char buffers[];
  __shared__ uint64_t barriers[kMostWarps][kMostStages];
  if (threadIdx.x % 32) return;

  const int warp = threadIdx.x / 32, warps = blockDim.x / 32;
  const int tile_bytes = pipeline.tile_rows * kRowBytes;
  const int first = blockIdx.x * warps * pipeline.tiles_per_warp + warp;
  const int remaining = pipeline.tiles - pipeline.drop_last_tile - first;
  const int steps = min(pipeline.tiles_per_warp, (remaining + warps - 1) / warps);
  uint64_t* full = barriers[warp];
  const auto buffer = [&](int step) { return buffers + (warp * pipeline.stages + step % pipeline.stages) * tile_bytes; };
  const auto row = [&](int step) { return (first + step * warps) * pipeline.tile_rows; };
  const auto load = [&](int step) {
    mbarrier_arrive_expect_tx(&full[step % pipeline.stages], tile_bytes);
    tma_load_2d(buffer(step), &source, &full[step % pipeline.stages], 0, row(step));
  };

  for (int stage = 0; stage < pipeline.stages; ++stage) mbarrier_init(&full[stage], 1);
  fence_mbarrier_init();
  for (int step = 0; step < min(steps, pipeline.stages); ++step) load(step);
  for (int step = 0; step < steps; ++step) {
    mbarrier_wait(&full[step % pipeline.stages], step / pipeline.stages, watchdog, "full");
    tma_store_2d(&destination, buffer(step), 0, row(step));
    bulk_commit();
    // Refill the previous step's buffer: its store has had a whole step in which to drain.
    if (step > 0 && step - 1 + pipeline.stages < steps) {
      bulk_wait_read<1>();
      load(step - 1 + pipeline.stages);
    }
  }
  bulk_wait_read<0>();
}

// Scrambled, since constant or counting data draws less power than real data does.
__device__ uint32_t code_at(size_t index) { return static_cast<uint32_t>(index) * 2654435761u; }

__global__ void fill(uint32_t* words) {
  const size_t index = size_t{blockIdx.x} * kRowWords + threadIdx.x;
  words[index] = code_at(index);
}

__global__ void count_wrong(const uint32_t* words, uint32_t* wrong_in_each_mib) {
  const size_t index = size_t{blockIdx.x} * kRowWords + threadIdx.x;
  if (words[index] != code_at(index)) atomicAdd(&wrong_in_each_mib[blockIdx.x / 1024], 1);
}

class Stopwatch {
 public:
  Stopwatch() {
    check(cudaEventCreate(&start_));
    check(cudaEventCreate(&stop_));
  }
  Stopwatch(const Stopwatch&) = delete;
  ~Stopwatch() {
    cudaEventDestroy(start_);
    cudaEventDestroy(stop_);
  }

  // The untimed first call keeps the GPU busy, so that launch latency stays out of the interval.
  template <class Work>
  float microseconds(Work work) {
    work();
    check(cudaEventRecord(start_));
    work();
    check(cudaEventRecord(stop_));
    synchronize();
    float milliseconds;
    check(cudaEventElapsedTime(&milliseconds, start_, stop_));
    return 1000 * milliseconds;
  }

 private:
  cudaEvent_t start_, stop_;
};

int bounded(const Params& params, const char* name, int fallback, int least, int most) {
  const long long value = params.integer(name, fallback);
  if (value >= least && value <= most) return static_cast<int>(value);
  throw Stop{"usage", std::string(name) + " must be from " + std::to_string(least) + " to " + std::to_string(most)};
}

Result run(const Params& params) {
  const int mib = bounded(params, "mib", 1024, 1, 16384), rows = mib * 1024;
  const int warps = bounded(params, "warps", 1, 1, kMostWarps);
  const int samples = bounded(params, "samples", 21, 1, 1000);
  Pipeline pipeline;
  pipeline.tile_rows = bounded(params, "tile_kib", 8, 1, 64);
  pipeline.stages = bounded(params, "stages", 2, 2, kMostStages);
  pipeline.tiles = (rows + pipeline.tile_rows - 1) / pipeline.tile_rows;
  // Few laps of the stages make short-lived blocks, which beat persistent ones by several per cent.
  pipeline.tiles_per_warp = bounded(params, "laps", 2, 1, 1024) * pipeline.stages;
  pipeline.drop_last_tile = params.choice("fault", {"none", "dropped_tile"});

  DeviceArray<uint32_t> source(size_t{kRowWords} * rows), destination(source.size());
  const auto encode = [&](uint32_t* data) {
    return encode_tiled_2d({data, CU_TENSOR_MAP_DATA_TYPE_UINT32, static_cast<uint64_t>(rows), kRowWords, kRowBytes,
                            static_cast<uint32_t>(pipeline.tile_rows), kRowWords});
  };
  const CUtensorMap from = encode(source.data()), to = encode(destination.data());
  const int shared_bytes = warps * pipeline.stages * pipeline.tile_rows * kRowBytes;
  const int tiles_per_block = warps * pipeline.tiles_per_warp;
  const int blocks = (pipeline.tiles + tiles_per_block - 1) / tiles_per_block;
  check(cudaFuncSetAttribute(copy_tiles, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes),
        "asking for the stages' shared memory");
  const Watchdog bounds = watchdog();
  const auto by_tma = [&] { copy_tiles<<<blocks, 32 * warps, shared_bytes>>>(from, to, pipeline, bounds); };
  const auto by_memcpy = [&] {
    check(cudaMemcpyAsync(destination.data(), source.data(), source.bytes(), cudaMemcpyDeviceToDevice));
  };

  // Checked first: once cudaMemcpy has run, the destination is right whatever the kernel does.
  const std::vector<uint32_t> none_wrong(mib);
  DeviceArray<uint32_t> wrong(none_wrong);
  fill<<<rows, kRowWords>>>(source.data());
  by_tma();
  count_wrong<<<rows, kRowWords>>>(destination.data(), wrong.data());
  synchronize();

  // Interleaved, so that clock and temperature drift weigh on both alike.
  Stopwatch stopwatch;
  std::vector<float> tma_us, memcpy_us;
  for (int sample = -kWarmUps; sample < samples; ++sample) {
    const float tma = stopwatch.microseconds(by_tma), reference = stopwatch.microseconds(by_memcpy);
    if (sample < 0) continue;
    tma_us.push_back(tma);
    memcpy_us.push_back(reference);
  }

  Result result;
  result.compare("wrong_words_in_each_mib", wrong.download(), none_wrong);
  result.add("tma_us", tma_us);
  result.add("memcpy_us", memcpy_us);
  return result;
}

}  // namespace SHMOO_VARIANT

SHMOO_DIAGNOSTIC(run)
