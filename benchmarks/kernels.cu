// Small correct kernels for the emulator's benchmarks. Each takes an input and an output of 32-bit words.
#include <cstdint>

#define KERNEL(name) extern "C" __global__ void name(const uint32_t* in, uint32_t* out)

__device__ uint32_t shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

KERNEL(reverse) {
  __shared__ uint32_t tile[128];
  tile[threadIdx.x] = in[blockIdx.x * 128 + threadIdx.x];
  __syncthreads();
  out[blockIdx.x * 128 + threadIdx.x] = tile[127 - threadIdx.x];
}

KERNEL(reduce) {
  __shared__ uint32_t sums[128];
  sums[threadIdx.x] = in[blockIdx.x * 128 + threadIdx.x];
  for (int step = 64; step; step /= 2) {
    __syncthreads();
    if (threadIdx.x < step) sums[threadIdx.x] += sums[threadIdx.x + step];
  }
  if (threadIdx.x == 0) out[blockIdx.x] = sums[0];
}

KERNEL(matmul) {
  __shared__ float a[8][16], b[16][16];
  const int x = threadIdx.x % 16, y = threadIdx.x / 16;
  float sum = 0;
#pragma unroll 1
  for (int tile = 0; tile < 4; ++tile) {
    a[y][x] = in[128 * tile + threadIdx.x];
    b[y][x] = in[256 * tile + threadIdx.x], b[y + 8][x] = in[256 * tile + 128 + threadIdx.x];
    __syncthreads();
    for (int k = 0; k < 16; ++k) sum += a[y][k] * b[k][x];
    __syncthreads();
  }
  out[blockIdx.x * 128 + threadIdx.x] = __float_as_uint(sum);
}

KERNEL(bulk_pipeline) {
  __shared__ alignas(128) uint32_t stages[2][128];
  __shared__ uint64_t full[2];
  if (threadIdx.x == 0) {
    for (auto& barrier : full) asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(shared_address(&barrier)));
    asm volatile("fence.proxy.async;" ::: "memory");
  }
  uint32_t sum = 0;
#pragma unroll
  for (int step = 0; step < 6; ++step) {
    const uint32_t barrier = shared_address(&full[step % 2]);
    __syncthreads();
    if (threadIdx.x == 0) {
      asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], 512;" ::"r"(barrier) : "memory");
      asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 512, [%2];" ::"r"(
                       shared_address(stages[step % 2])),
                   "l"(in + 128 * step), "r"(barrier)
                   : "memory");
    }
    asm volatile("{ .reg .pred p; WAIT: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra WAIT; }" ::"r"(barrier),
                 "r"(step / 2 % 2)
                 : "memory");
    sum += stages[step % 2][threadIdx.x];
    asm volatile("fence.proxy.async;" ::: "memory");
  }
  out[blockIdx.x * 128 + threadIdx.x] = sum;
}

// The last block to finish adds up what the others released: the case where clocks could grow with the grid.
KERNEL(fenced_sum) {
  if (threadIdx.x) return;
  out[1 + blockIdx.x] = in[blockIdx.x];
  __threadfence();
  if (atomicAdd(out, 1) != gridDim.x - 1) return;
  __threadfence();
  for (int block = 1; block < gridDim.x; ++block) out[1] += out[1 + block];
}
