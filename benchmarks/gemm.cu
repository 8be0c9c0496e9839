// D = A B^T in bf16 as Blackwell kernels do it: one warp loads, one multiplies, and four write the tile out.
// Usage: gemm M N K. Checks every element.
#include <algorithm>

#include "blackwell.cuh"

constexpr int kTileM = 128, kTileN = 256, kTileK = 64, kStages = 4;

struct alignas(1024) Stage {
  uint16_t a[kTileM][kTileK], b[kTileN][kTileK];
};

__global__ void kernel(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b, float* d, int n,
                       int steps) {
  extern __shared__ Stage stages[];
  __shared__ uint64_t full[kStages], empty[kStages], computed;
  __shared__ uint32_t allocation;
  const int warp = threadIdx.x / 32, first_row = blockIdx.y * kTileM, first_column = blockIdx.x * kTileN;
  if (warp == 5) tcgen05_alloc(&allocation, kTileN);
  if (threadIdx.x < kStages) {
    mbarrier_init(&full[threadIdx.x], 1);
    mbarrier_init(&empty[threadIdx.x], 1);
  }
  if (threadIdx.x == 0) mbarrier_init(&computed, 1);
  __syncthreads();
  const uint32_t tmem = allocation;

  if (threadIdx.x == 128) {
    for (int step = 0; step < steps; ++step) {
      const int s = step % kStages;
      mbarrier_wait(&empty[s], (step / kStages + 1) % 2);
      mbarrier_arrive_expect(&full[s], sizeof(Stage));
      tma_load(stages[s].a, a, step * kTileK, first_row, &full[s]);
      tma_load(stages[s].b, b, step * kTileK, first_column, &full[s]);
    }
  } else if (threadIdx.x == 160) {
    for (int step = 0; step < steps; ++step) {
      const int s = step % kStages;
      mbarrier_wait(&full[s], step / kStages % 2);
      mma_swizzled(tmem, stages[s].a, stages[s].b, kTileM, kTileN, step > 0);
      tcgen05_commit(&empty[s]);
    }
    tcgen05_commit(&computed);
  } else if (warp < 4) {
    mbarrier_wait(&computed, 0);
    tcgen05_fence_after_thread_sync();
    auto* row = reinterpret_cast<uint4*>(d + (first_row + threadIdx.x) * n + first_column);
#pragma unroll 1
    for (int column = 0; column < kTileN; column += 16) {
      uint32_t c[16];
      tcgen05_ld_32x32b(c, own_lanes(tmem, column));
      tcgen05_wait_ld();
      for (int i = 0; i < 16; i += 4) row[(column + i) / 4] = {c[i], c[i + 1], c[i + 2], c[i + 3]};
    }
  }
  __syncthreads();
  if (warp == 5) tcgen05_dealloc(tmem, kTileN);
}

std::vector<uint16_t> bf16_bits(const std::vector<int>& values) {
  std::vector<uint16_t> halves(values.size());
  std::transform(values.begin(), values.end(), halves.begin(), [](float value) {
    uint32_t bits;
    std::memcpy(&bits, &value, sizeof bits);
    return bits >> 16;
  });
  return halves;
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const uint32_t m = std::atoi(argv[1]), n = std::atoi(argv[2]), k = std::atoi(argv[3]);
  const auto a = small_integers(m * k), b = small_integers(n * k);
  Buffer device_a(bf16_bits(a)), device_b(bf16_bits(b));
  Buffer d(std::vector<float>(m * n, 0.5f));
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kStages * sizeof(Stage));
  kernel<<<dim3(n / kTileN, m / kTileM), 192, kStages * sizeof(Stage)>>>(
      make_map(device_a.data(), {k, m}, {kTileK, kTileM}, CU_TENSOR_MAP_SWIZZLE_128B),
      make_map(device_b.data(), {k, n}, {kTileK, kTileN}, CU_TENSOR_MAP_SWIZZLE_128B), d.data(), n, k / kTileK);
  finish_launch();

  std::vector<float> want(m * n);
  for (size_t row = 0; row < m; ++row)
    for (size_t column = 0; column < n; ++column) {
      int sum = 0;
      for (size_t i = 0; i < k; ++i) sum += a[row * k + i] * b[column * k + i];
      want[row * n + column] = sum;
    }
  return report(d.download(), want);
}
