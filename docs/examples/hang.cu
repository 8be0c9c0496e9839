// Sums an array tile by tile: one thread copies a tile into shared memory, and the block adds it up.
// It hangs when the last tile is short. docs/debugging-a-hang.md finds out why; -DFIXED mends it.
#include <cuda/ptx>

#include <cstdio>
#include <cstdlib>
#include <vector>

using namespace cuda::ptx;

constexpr int kTile = 64;

__global__ void sum(const int* values, int count, int* total) {
  __shared__ alignas(16) int tile[kTile];
  __shared__ uint64_t full;
  if (threadIdx.x == 0) mbarrier_init(&full, 1);
  __syncthreads();

  for (int start = 0, parity = 0; start < count; start += kTile, parity ^= 1) {
    const int length = min(kTile, count - start);
    if (threadIdx.x == 0) {
      const uint32_t bytes = length * sizeof(int);
#ifdef FIXED
      mbarrier_arrive_expect_tx(sem_release, scope_cta, space_shared, &full, bytes);
#else
      mbarrier_arrive_expect_tx(sem_release, scope_cta, space_shared, &full, sizeof tile);
#endif
      cp_async_bulk(space_cluster, space_global, tile, values + start, bytes, &full);
    }
    while (!mbarrier_try_wait_parity(&full, parity)) {}
    if (threadIdx.x < length) atomicAdd(total, tile[threadIdx.x]);
    fence_proxy_async();
    __syncthreads();
  }
}

int main(int argc, char** argv) {
  const int count = argc > 1 ? atoi(argv[1]) : 128;  // a multiple of 4
  const std::vector<int> ones(count, 1);
  int *values, *total, result = 0;
  cudaMalloc(&values, count * sizeof(int));
  cudaMalloc(&total, sizeof(int));
  cudaMemcpy(values, ones.data(), count * sizeof(int), cudaMemcpyHostToDevice);
  cudaMemset(total, 0, sizeof(int));

  sum<<<1, kTile>>>(values, count, total);

  cudaMemcpy(&result, total, sizeof(int), cudaMemcpyDeviceToHost);
  printf("the sum of %d ones is %d\n", count, result);
  return result != count;
}
