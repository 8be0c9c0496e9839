// Does a TMA tile load reach shared memory with one to six warps, and does a TMA store bring it back?
//
// shmoo-axis: NUM_THREADS 32 64 128 192
// shmoo-axis: HD_VAL 16 64 128 256
#include <shmoo/diagnostic.cuh>
#include <shmoo/mbarrier.cuh>
#include <shmoo/tma.cuh>

namespace SHMOO_VARIANT {

using namespace shmoo;

using Element = uint16_t;  // the bits of a bf16
constexpr int kRows = 224;
constexpr int kBoxRows = 128;
constexpr int kMostColumns = 64;
constexpr int kColumnStep = 16 / sizeof(Element);  // a box must start on a 16-byte boundary
constexpr Element kPoison = 0xFFFF;
static_assert(kRows * HD_VAL < kPoison, "every element needs a code of its own");

enum class Waiters { kAll, kOneWithFlag };
enum class Fault { kNone, kNoExpectTx, kWrongByteCount, kWrongCoordinate, kMisalignedBox };

struct Options {
  int box_columns, phases;
  bool edge;
  Waiters waiters;
  Fault fault;
};

struct Maps {
  CUtensorMap source, destination;
};

struct Origin {
  int column, row;
};

// Each phase loads another tile, so that a stale one shows. Edge tiles hang over opposite corners in turn.
__host__ __device__ Origin origin_of(int phase, const Options& options) {
  if (options.edge) return phase % 2 ? Origin{-kColumnStep, -24 - phase} : Origin{HD_VAL - kColumnStep, kRows - 40 - phase};
  const int tiles_across = HD_VAL > options.box_columns ? HD_VAL / options.box_columns : 1;
  return {(tiles_across - 1 - phase % tiles_across) * options.box_columns, (1 + 31 * phase) % (kRows - kBoxRows)};
}

__device__ void issue_load(Element* box, const CUtensorMap* map, uint64_t* full, int phase, const Options& options) {
  const uint32_t bytes = kBoxRows * options.box_columns * sizeof(Element);
  if (options.fault != Fault::kNoExpectTx)
    mbarrier_arrive_expect_tx(full, options.fault == Fault::kWrongByteCount ? 2 * bytes : bytes);
  Origin origin = origin_of(phase, options);
  if (options.fault == Fault::kWrongCoordinate) origin.row += 1;
  if (options.fault == Fault::kMisalignedBox) box += 64 / sizeof(Element);
  tma_load_2d(box, map, full, origin.column, origin.row);
}

__device__ void wait_through_flag(uint64_t* full, uint32_t* loaded, uint32_t phase, Watchdog watchdog) {
  const uint32_t flag = shared_address(loaded);
  if (threadIdx.x == 0) {
    mbarrier_wait(full, phase, watchdog, "full");
    asm volatile("st.release.cta.shared.u32 [%0], %1;" ::"r"(flag), "r"(phase + 1) : "memory");
    return;
  }
  const auto is_set = [=] {
    uint32_t value;
    asm volatile("ld.acquire.cta.shared.u32 %0, [%1];" : "=r"(value) : "r"(flag) : "memory");
    return value > phase;
  };
  watchdog.limit_ns *= 2;  // thread 0 knows the cause, so it reports first
  wait_until(is_set, watchdog, "loaded", flag, phase);
}

__global__ void __launch_bounds__(NUM_THREADS)
    load_and_store(const __grid_constant__ Maps in_params, const Maps* in_global, Options options, Element* seen,
                   Watchdog watchdog) {
  __shared__ alignas(1024) Element box[kBoxRows * kMostColumns];
  __shared__ uint64_t full;
  __shared__ uint32_t loaded;
  const Maps* maps = in_global ? in_global : &in_params;
  const int box_elements = kBoxRows * options.box_columns;
  const bool leader = threadIdx.x == 0;

  if (leader) {
    mbarrier_init(&full, 1);
    fence_mbarrier_init();
    loaded = 0;
    if (in_global) {
      fence_tensormap_acquire(&maps->source);
      fence_tensormap_acquire(&maps->destination);
    }
  }
  for (int phase = 0; phase < options.phases; ++phase) {
    for (int i = threadIdx.x; i < box_elements; i += NUM_THREADS) box[i] = kPoison;
    fence_proxy_async();
    __syncthreads();

    if (leader) issue_load(box, &maps->source, &full, phase, options);
    if (options.waiters == Waiters::kAll)
      mbarrier_wait(&full, phase, watchdog, "full");
    else
      wait_through_flag(&full, &loaded, phase, watchdog);

    for (int i = threadIdx.x; i < box_elements; i += NUM_THREADS) seen[phase * box_elements + i] = box[i];
    if (leader) {
      tma_store_2d(&maps->destination, box, 0, phase * kBoxRows);
      bulk_commit();
      bulk_wait<0>();
    }
    __syncthreads();
  }
}

Element code_at(int row, int column) {
  const bool inside = row >= 0 && row < kRows && column >= 0 && column < HD_VAL;
  return inside ? 1 + row * HD_VAL + column : 0;  // TMA fills what lies outside with zeros
}

std::vector<Element> tiles_in_order(const Options& options) {
  std::vector<Element> tiles;
  for (int phase = 0; phase < options.phases; ++phase) {
    const Origin origin = origin_of(phase, options);
    for (int row = 0; row < kBoxRows; ++row)
      for (int column = 0; column < options.box_columns; ++column)
        tiles.push_back(code_at(origin.row + row, origin.column + column));
  }
  return tiles;
}

Result run(const Params& params) {
  constexpr int kSwizzles[] = {0, 32, 64, 128};
  const int swizzle = kSwizzles[params.choice("swizzle", {"0", "32", "64", "128"})];
  const bool maps_in_global = params.choice("tensor_map", {"param", "global"});
  const bool workaround = params.choice("workaround", {"off", "on"});
  const Options options{
      swizzle ? swizzle / static_cast<int>(sizeof(Element)) : 16,
      static_cast<int>(params.integer("phases", 1)),
      params.choice("tile", {"interior", "edge"}) == 1,
      static_cast<Waiters>(params.choice("wait", {"all", "flag"})),
      static_cast<Fault>(
          params.choice("fault", {"none", "no_expect_tx", "wrong_byte_count", "wrong_coordinate", "misaligned_box"})),
  };
  if (options.phases < 1 || options.phases > 64) throw Stop{"usage", "phases must be from 1 to 64"};

  std::vector<Element> codes(kRows * HD_VAL);
  for (int i = 0; i < kRows * HD_VAL; ++i) codes[i] = code_at(i / HD_VAL, i % HD_VAL);
  const size_t rows = options.phases * kBoxRows, columns = options.box_columns;
  DeviceArray<Element> source(codes), seen(rows * columns), stored(rows * columns);

  const auto encode = [&](Element* data, uint64_t height, uint64_t width) {
    CUtensorMap map = encode_tiled_2d({data, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, height, width, width * sizeof(Element),
                                       kBoxRows, static_cast<uint32_t>(columns), swizzle});
    if (workaround) clear_descriptor_bit_21(map);
    return map;
  };
  const Maps maps{encode(source.data(), kRows, HD_VAL), encode(stored.data(), rows, columns)};
  DeviceArray<Maps> global_maps(std::vector<Maps>{maps});

  load_and_store<<<1, NUM_THREADS>>>(maps, maps_in_global ? global_maps.data() : nullptr, options, seen.data(),
                                     watchdog());
  synchronize();

  const std::vector<Element> tiles = tiles_in_order(options);
  std::vector<Element> in_shared(tiles.size());
  for (size_t i = 0; i < tiles.size(); ++i) in_shared[swizzled(i * sizeof(Element), swizzle) / sizeof(Element)] = tiles[i];
  Result result;
  result.compare("loaded", seen.download(), in_shared, {rows, columns});
  result.compare("stored", stored.download(), tiles, {rows, columns});
  return result;
}

}  // namespace SHMOO_VARIANT

SHMOO_DIAGNOSTIC(run)
