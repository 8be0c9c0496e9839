// A double-buffered cp.async -> wgmma pipeline, in which every thread both loads and computes.
#include "gemm.cuh"

// Copies `rows` rows of 64 values, swizzled as wgmma_tile expects them.
DEVICE void copy_tile(uint16_t (*tile)[64], const uint16_t* source, int rows) {
  const int chunk = threadIdx.x % 8;
  for (int row = threadIdx.x / 8; row < rows; row += 16)
    async_copy16(&tile[row][(chunk ^ row % 8) * 8], source + row * kK + chunk * 8);
}

DEVICE void load_step(Stage* stages, const uint16_t* a, const uint16_t* b, int step) {
  if (step == kStepsPerTile) return;
  copy_tile(stages[step % kStages].a, a + step * 64, 64);
  copy_tile(stages[step % kStages].b, b + step * 64, kN);
}

__global__ void kernel(const uint16_t* a, const uint16_t* b, float* d) {
  __shared__ Stage stages[kStages];
  a += blockIdx.x * 64 * kK;
  Accumulator sum{};
  load_step(stages, a, b, 0);  // [first_load]
  async_commit();              // [first_commit]
  for (int step = 0; step < kStepsPerTile; ++step) {
    const Stage& stage = stages[step % kStages];
    load_step(stages, a, b, step + 1);  // [load]
    async_commit();                     // [load_commit]
    async_wait<1>();                    // [load_wait]
    fence_proxy_async();                // [load_fence]
    __syncthreads();                    // [load_barrier]
    wgmma_fence(sum);                   // [mma_fence]
    wgmma_tile(sum, stage.a, stage.b);  // [mma]
    wgmma_commit();                     // [mma_commit]
    wgmma_wait<0>(sum);                 // [mma_wait]
    __syncthreads();                    // [reuse_barrier]
  }
  write_accumulator(reinterpret_cast<float (*)[kN]>(d) + blockIdx.x * 64, sum);
}

int main(int argc, char** argv) {
  return repeat(argc, argv, [] {
    return check_gemm([](uint16_t* a, uint16_t* b, float* d) { kernel<<<kTiles, 128>>>(a, b, d); });
  });
}
