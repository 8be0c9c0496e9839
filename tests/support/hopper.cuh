// What a user's own Hopper test program would carry: plain wrappers that know nothing of shmoo.
#pragma once

#include <cuda.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define DEVICE __device__ __forceinline__

DEVICE uint32_t shared(const void* pointer) { return static_cast<uint32_t>(__cvta_generic_to_shared(pointer)); }

DEVICE uint32_t shared_in(uint32_t rank, const void* pointer) {
  uint32_t address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(shared(pointer)), "r"(rank));
  return address;
}

DEVICE void mbarrier_init(uint64_t* barrier, uint32_t count) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared(barrier)), "r"(count) : "memory");
}

DEVICE void mbarrier_arrive(uint64_t* barrier) {
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared(barrier)) : "memory");
}

DEVICE void mbarrier_arrive_in(uint32_t rank, uint64_t* barrier) {
  asm volatile("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];" ::"r"(shared_in(rank, barrier))
               : "memory");
}

DEVICE void mbarrier_arrive_expect(uint64_t* barrier, uint32_t bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared(barrier)), "r"(bytes) : "memory");
}

// On a GPU, define WAIT_LIMIT_NS: once a wait outlasts it, every wait gives up, and the run counts as a hang.
#ifdef WAIT_LIMIT_NS
__device__ volatile int gave_up;

struct Patience {
  uint64_t waited = 0, then = 0;

  DEVICE bool is_spent() {
    uint64_t now;
    asm volatile("mov.u64 %0, %globaltimer;" : "=l"(now));
    waited += min(now - then, uint64_t{WAIT_LIMIT_NS / 16});  // a long gap is another process's time slice
    then = now;
    if (waited > WAIT_LIMIT_NS) gave_up = 1;
    return gave_up;
  }
};

inline bool report_hang() {
  int hung = 0, zero = 0;
  cudaMemcpyFromSymbol(&hung, gave_up, sizeof hung);
  cudaMemcpyToSymbol(gave_up, &zero, sizeof zero);
  if (hung) std::puts("hang");
  return hung;
}
#else
struct Patience {
  DEVICE bool is_spent() { return false; }
};

inline bool report_hang() { return false; }
#endif

DEVICE void mbarrier_wait(uint64_t* barrier, uint32_t parity) {
  Patience patience;
  uint32_t done;
  do {
    asm volatile(
        "{ .reg .pred p; mbarrier.try_wait.parity.acquire.cluster.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
        : "=r"(done)
        : "r"(shared(barrier)), "r"(parity)
        : "memory");
  } while (!done && !patience.is_spent());
}

DEVICE void fence_proxy_async() { asm volatile("fence.proxy.async;" ::: "memory"); }
DEVICE void fence_mbarrier_init() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }
DEVICE void sync_warpgroup() { asm volatile("bar.sync 1, 128;" ::: "memory"); }
DEVICE void sync_cluster() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }

DEVICE void tma_load(void* tile, const CUtensorMap& map, int x, int y, uint64_t* barrier) {
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
               ::"r"(shared(tile)), "l"(&map), "r"(x), "r"(y), "r"(shared(barrier)) : "memory");
}

DEVICE void tma_multicast(void* tile, const CUtensorMap& map, int x, int y, uint64_t* barrier, uint16_t ctas) {
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
               " [%0], [%1, {%2, %3}], [%4], %5;"
               ::"r"(shared(tile)), "l"(&map), "r"(x), "r"(y), "r"(shared(barrier)), "h"(ctas) : "memory");
}

DEVICE void tma_store(const CUtensorMap& map, int x, int y, const void* tile) {
  asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
               ::"l"(&map), "r"(x), "r"(y), "r"(shared(tile)) : "memory");
}

DEVICE void bulk_commit() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

template <int kPending>
DEVICE void bulk_wait_read() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(kPending) : "memory");
}

DEVICE void async_copy16(void* destination, const void* source) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared(destination)), "l"(source) : "memory");
}

DEVICE void async_commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int kPending>
DEVICE void async_wait() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

// A 64 x 16 accumulator: eight values in each thread of a warpgroup.
struct Accumulator {
  float v[8];
};
#define ACCUMULATOR(d) \
  "+f"(d.v[0]), "+f"(d.v[1]), "+f"(d.v[2]), "+f"(d.v[3]), "+f"(d.v[4]), "+f"(d.v[5]), "+f"(d.v[6]), "+f"(d.v[7])

DEVICE void wgmma_fence(Accumulator& d) { asm volatile("wgmma.fence.sync.aligned;" : ACCUMULATOR(d)::"memory"); }
DEVICE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int kPending>
DEVICE void wgmma_wait(Accumulator& d) {
  asm volatile("wgmma.wait_group.sync.aligned %8;" : ACCUMULATOR(d) : "n"(kPending) : "memory");
}

// d += a b^T for K-major bf16 tiles of 64 and 16 rows, 64 deep, under the 128-byte swizzle.
DEVICE void wgmma_tile(Accumulator& d, const void* a, const void* b) {
  constexpr uint64_t kLayout = 1ull << 62 | (1024ull >> 4) << 32;
#pragma unroll
  for (int byte = 0; byte < 128; byte += 32)
    asm volatile("wgmma.mma_async.sync.aligned.m64n16k16.f32.bf16.bf16"
                 " {%0,%1,%2,%3,%4,%5,%6,%7}, %8, %9, 1, 1, 1, 0, 0;"
                 : ACCUMULATOR(d)
                 : "l"(kLayout | (shared(a) + byte) >> 4), "l"(kLayout | (shared(b) + byte) >> 4)
                 : "memory");
}

DEVICE void write_accumulator(float (*tile)[16], const Accumulator& d) {
  const int row = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4, column = threadIdx.x % 4 * 2;
#pragma unroll
  for (int i = 0; i < 8; ++i) tile[row + (i & 2) * 4][column + (i & 4) * 2 + (i & 1)] = d.v[i];
}

inline void finish_launch() {
  if (cudaError_t error = cudaDeviceSynchronize()) {
    std::printf("cuda error %d\n", error);
    std::exit(1);
  }
}

template <class T>
class Buffer {
 public:
  explicit Buffer(const std::vector<T>& values) : size_(values.size()) {
    cudaMalloc(&data_, size_ * sizeof(T));
    cudaMemcpy(data_, values.data(), size_ * sizeof(T), cudaMemcpyHostToDevice);
  }
  Buffer(const Buffer&) = delete;
  ~Buffer() { cudaFree(data_); }

  T* data() const { return data_; }

  std::vector<T> download() const {
    std::vector<T> values(size_);
    cudaMemcpy(values.data(), data_, size_ * sizeof(T), cudaMemcpyDeviceToHost);
    return values;
  }

 private:
  T* data_ = nullptr;
  size_t size_;
};

struct Shape {
  uint32_t width, height;
};

// A pitch of 0 means dense rows.
template <class T>
CUtensorMap make_map(T* data, Shape tensor, Shape box, CUtensorMapSwizzle swizzle = CU_TENSOR_MAP_SWIZZLE_NONE,
                     uint64_t pitch = 0) {
  void* encode;
  cudaDriverEntryPointQueryResult found;
  cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &encode, 12000, cudaEnableDefault, &found);
  const auto type = sizeof(T) == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                    : sizeof(T) == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                     : CU_TENSOR_MAP_DATA_TYPE_UINT32;
  const cuuint64_t dims[] = {tensor.width, tensor.height}, strides[] = {pitch ? pitch : tensor.width * sizeof(T)};
  const cuuint32_t box_dims[] = {box.width, box.height}, steps[] = {1, 1};
  CUtensorMap map;
  if (CUresult refusal = reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(encode)(
          &map, type, 2, data, dims, strides, box_dims, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
          CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE)) {
    std::printf("encoder error %d\n", refusal);
    std::exit(1);
  }
  return map;
}

// Small integers, so that every sum of products is exact.
inline std::vector<int> small_integers(size_t count) {
  std::vector<int> values(count);
  for (int& value : values) value = std::rand() % 15 - 7;
  return values;
}

template <class T>
int report(const std::vector<T>& got, const std::vector<T>& want) {
  int wrong = 0;
  for (size_t i = 0; i < want.size(); ++i) wrong += !(got[i] == want[i]);
  std::printf("wrong values: %d\n", wrong);
  return wrong != 0;
}

// Runs `attempt` argv[1] times, or once, and stops at its first failure.
template <class Attempt>
int repeat(int argc, char** argv, Attempt attempt) {
  for (int left = argc > 1 ? std::atoi(argv[1]) : 1; left > 0; --left) {
    const bool failed = attempt();
    if (report_hang() || failed) return 1;
  }
  return 0;
}
