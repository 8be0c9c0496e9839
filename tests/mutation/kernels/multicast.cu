// Two CTAs each multicast one row of a tile to both, sum the tiles, and swap their sums through shared memory.
#include "hopper.cuh"

constexpr int kWidth = 64, kSteps = 3;

__global__ void __cluster_dims__(2) kernel(const __grid_constant__ CUtensorMap map, int* out) {
  __shared__ alignas(128) int tile[2][kWidth], sums[kWidth];
  __shared__ uint64_t full, empty;
  const int rank = blockIdx.x, column = threadIdx.x;
  const bool leader = column == 0;
  if (leader) mbarrier_init(&full, 1);   // [init_full]
  if (leader) mbarrier_init(&empty, 2);  // [init_empty]
  fence_mbarrier_init();                 // [init_fence]
  sync_cluster();                        // [init_barrier]

  int sum = 0;
  for (int step = 0; step < kSteps; ++step) {
    if (leader) mbarrier_wait(&empty, (step + 1) % 2);                          // [empty_wait]
    if (leader) mbarrier_arrive_expect(&full, sizeof tile);                     // [expect]
    if (leader) tma_multicast(tile[rank], map, 0, 2 * step + rank, &full, 0b11);  // [load]
    mbarrier_wait(&full, step % 2);                                             // [full_wait]
    sum += tile[rank][column] - tile[1 - rank][column];                         // [read]
    fence_proxy_async();                                                        // [read_fence]
    __syncthreads();                                                            // [read_barrier]
    if (column < 2) mbarrier_arrive_in(column, &empty);                         // [release]
  }

  sums[column] = sum;                                                                          // [write]
  sync_cluster();                                                                              // [swap_barrier]
  out[rank * kWidth + column] = *static_cast<int*>(__cluster_map_shared_rank(&sums[column], 1 - rank));  // [swap]
  sync_cluster();                                                                              // [exit_barrier]
}

int main(int argc, char** argv) {
  return repeat(argc, argv, [] {
    const auto rows = small_integers(2 * kSteps * kWidth);
    std::vector<int> want(2 * kWidth);
    for (int row = 0; row < 2 * kSteps; ++row)
      for (int i = 0; i < 2 * kWidth; ++i)
        want[i] += (row % 2 == i / kWidth ? -1 : 1) * rows[row * kWidth + i % kWidth];
    Buffer in(rows), out(std::vector<int>(want.size(), 999));
    kernel<<<2, kWidth>>>(make_map(in.data(), {kWidth, 2 * kSteps}, {kWidth, 1}), out.data());
    finish_launch();
    return report(out.download(), want);
  });
}
