// A warp-specialised TMA -> wgmma -> TMA pipeline: warps 0 to 3 consume, one thread of warp 4 produces.
#include "gemm.cuh"

__global__ void kernel(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
                       const __grid_constant__ CUtensorMap d) {
  __shared__ Stage stages[kStages];
  __shared__ alignas(128) float out[64][kN];
  __shared__ uint64_t full[kStages], empty[kStages];
  const bool leader = threadIdx.x == 0;
  if (threadIdx.x < kStages) mbarrier_init(&full[threadIdx.x], 1);     // [init_full]
  if (threadIdx.x < kStages) mbarrier_init(&empty[threadIdx.x], 128);  // [init_empty]
  fence_proxy_async();                                                 // [init_fence]
  __syncthreads();                                                     // [init_barrier]

  if (threadIdx.x == 128) {
    for (int step = 0; step < kTiles * kStepsPerTile; ++step) {
      const int s = step % kStages, lap = step / kStages, k = step % kStepsPerTile * 64;
      mbarrier_wait(&empty[s], (lap + 1) % 2);                          // [empty_wait]
      mbarrier_arrive_expect(&full[s], sizeof(Stage));                  // [expect]
      tma_load(stages[s].a, a, k, step / kStepsPerTile * 64, &full[s]);  // [load_a]
      tma_load(stages[s].b, b, k, 0, &full[s]);                         // [load_b]
    }
  } else if (threadIdx.x < 128) {
    for (int tile = 0; tile < kTiles; ++tile) {
      Accumulator sum{};
      for (int step = tile * kStepsPerTile; step < (tile + 1) * kStepsPerTile; ++step) {
        const int s = step % kStages, lap = step / kStages;
        mbarrier_wait(&full[s], lap % 2);           // [full_wait]
        wgmma_fence(sum);                           // [mma_fence]
        wgmma_tile(sum, stages[s].a, stages[s].b);  // [mma]
        wgmma_commit();                             // [mma_commit]
        wgmma_wait<0>(sum);                         // [mma_wait]
        mbarrier_arrive(&empty[s]);                 // [release]
      }
      if (leader) bulk_wait_read<0>();              // [reuse_wait]
      sync_warpgroup();                             // [reuse_barrier]
      write_accumulator(out, sum);                  // [write]
      fence_proxy_async();                          // [store_fence]
      sync_warpgroup();                             // [store_barrier]
      if (leader) tma_store(d, 0, tile * 64, out);  // [store]
      if (leader) bulk_commit();                    // [store_commit]
    }
    if (leader) bulk_wait_read<0>();  // [exit_wait]
  }
}

int main(int argc, char** argv) {
  return repeat(argc, argv, [] {
    return check_gemm([](uint16_t* a, uint16_t* b, float* d) {
      kernel<<<1, 160>>>(make_map(a, {kK, kM}, {64, 64}, CU_TENSOR_MAP_SWIZZLE_128B),
                         make_map(b, {kK, kN}, {64, kN}, CU_TENSOR_MAP_SWIZZLE_128B), make_map(d, {kN, kM}, {kN, 64}));
    });
  });
}
