// A warp-specialised TMA -> tcgen05 pipeline: warps 0 to 3 drain one accumulator, warp 4 loads, warp 5 multiplies.
#include "blackwell.cuh"
#include "gemm.cuh"

__global__ void kernel(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b, float* d) {
  __shared__ Stage stages[kStages];
  __shared__ uint64_t full[kStages], empty[kStages], computed, drained;
  __shared__ uint32_t allocation;
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  if (warp == 5) tcgen05_alloc(&allocation, 32);                     // [alloc]
  if (threadIdx.x < kStages) mbarrier_init(&full[threadIdx.x], 1);   // [init_full]
  if (threadIdx.x < kStages) mbarrier_init(&empty[threadIdx.x], 1);  // [init_empty]
  if (threadIdx.x == 0) mbarrier_init(&computed, 1);                 // [init_computed]
  if (threadIdx.x == 0) mbarrier_init(&drained, 128);                // [init_drained]
  __syncthreads();                                                   // [init_barrier]
  const uint32_t tmem = allocation;

  if (threadIdx.x == 128) {
    for (int step = 0; step < kTiles * kStepsPerTile; ++step) {
      const int s = step % kStages, lap = step / kStages, k = step % kStepsPerTile * 64;
      mbarrier_wait(&empty[s], (lap + 1) % 2);          // [empty_wait]
      mbarrier_arrive_expect(&full[s], sizeof(Stage));  // [expect]
      tma_load(stages[s].a, a, k, step / kStepsPerTile * 64, &full[s]);
      tma_load(stages[s].b, b, k, 0, &full[s]);  // [load]
    }
  } else if (threadIdx.x == 160) {
    for (int tile = 0; tile < kTiles; ++tile) {
      mbarrier_wait(&drained, (tile + 1) % 2);  // [drained_wait]
      tcgen05_fence_after_thread_sync();        // [drained_fence]
      for (int k = 0; k < kStepsPerTile; ++k) {
        const int step = tile * kStepsPerTile + k, s = step % kStages, lap = step / kStages;
        mbarrier_wait(&full[s], lap % 2);                             // [full_wait]
        mma_swizzled(tmem, stages[s].a, stages[s].b, 64, kN, k > 0);  // [mma]
        tcgen05_commit(&empty[s]);                                    // [stage_commit]
      }
      tcgen05_commit(&computed);  // [tile_commit]
    }
  } else if (warp < 4) {
    for (int tile = 0; tile < kTiles; ++tile) {
      uint32_t row[kN];
      mbarrier_wait(&computed, tile % 2);       // [computed_wait]
      tcgen05_fence_after_thread_sync();        // [computed_fence]
      tcgen05_ld_32x32b(row, own_lanes(tmem));  // [read]
      tcgen05_wait_ld();                        // [read_wait]
      tcgen05_fence_before_thread_sync();       // [release_fence]
      mbarrier_arrive(&drained);                // [release]
      if (lane < 16) write_floats(d + (tile * 64 + warp * 16 + lane) * kN, row);
    }
  }
  __syncthreads();                           // [exit_barrier]
  if (warp == 5) tcgen05_dealloc(tmem, 32);  // [dealloc]
}

int main() {
  return check_gemm([](uint16_t* a, uint16_t* b, float* d) {
    kernel<<<1, 192>>>(make_map(a, {kK, kM}, {64, 64}, CU_TENSOR_MAP_SWIZZLE_128B),
                       make_map(b, {kK, kN}, {64, kN}, CU_TENSOR_MAP_SWIZZLE_128B), d);
  });
}
