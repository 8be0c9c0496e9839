// A pair of CTAs chains two MMAs through tensor memory, as attention does: S = Q K^T, P = bf16(S), O = P V.
#include "blackwell.cuh"

constexpr int kM = 256, kN = 32, kRounds = 2;
constexpr int kSColumn = 0, kPColumn = 32, kOColumn = 64;

__host__ __device__ float q_of(int round, int row) { return (row + round) % 7 + 1; }
__host__ __device__ float k_of(int key) { return key + 2; }
__host__ __device__ float v_of(int round, int column) { return column - round; }

__global__ void __cluster_dims__(2) kernel(float* o) {
  __shared__ Operand<kM / 2> q;
  __shared__ Operand<kN / 2> k, v;
  __shared__ uint64_t done;
  __shared__ uint32_t allocation;
  const int row = blockIdx.x * 128 + threadIdx.x, column = blockIdx.x * kN / 2 + threadIdx.x;
  const bool issuer = row == 0, has_column = threadIdx.x < kN / 2;
  const uint32_t shape = tcgen05_bf16_descriptor(kM, kN);
  if (threadIdx.x < 32) tcgen05_alloc<2>(&allocation, 512);  // [alloc]
  if (threadIdx.x == 0) mbarrier_init(&done, 1);             // [init]
  if (has_column) k.set_row(threadIdx.x, k_of(column));

  for (int round = 0; round < kRounds; ++round) {
    uint32_t s[16], p[8];
    q.set_row(threadIdx.x, q_of(round, row));                     // [stage_q]
    if (has_column) v.set_row(threadIdx.x, v_of(round, column));  // [stage_v]
    fence_proxy_async();                                          // [stage_fence]
    sync_cluster();                                               // [stage_barrier]
    const uint32_t tmem = allocation;
    if (issuer) tcgen05_mma_f16<2>(tmem + kSColumn, q.descriptor(), k.descriptor(), shape, false);  // [qk]
    if (issuer) tcgen05_commit<2>(&done);             // [s_commit]
    mbarrier_wait(&done, 0);                          // [s_wait]
    tcgen05_fence_after_thread_sync();                // [s_fence]
    tcgen05_ld_32x32b(s, own_lanes(tmem, kSColumn));  // [s_read]
    tcgen05_wait_ld();                                // [s_read_wait]
    for (int i = 0; i < 8; ++i) p[i] = s[2 * i] >> 16 | (s[2 * i + 1] & 0xFFFF0000);
    tcgen05_st_32x32b(own_lanes(tmem, kPColumn), p);  // [p_write]
    tcgen05_wait_st();                                // [p_write_wait]
    tcgen05_fence_before_thread_sync();               // [p_fence_before]
    sync_cluster();                                   // [p_barrier]
    tcgen05_fence_after_thread_sync();                // [p_fence_after]
    if (issuer) tcgen05_mma_f16_tmem_a<2>(tmem + kOColumn, tmem + kPColumn, v.descriptor(), shape, round > 0);  // [pv]
    if (issuer) tcgen05_commit<2>(&done);  // [o_commit]
    mbarrier_wait(&done, 1);               // [o_wait]
  }
  uint32_t sums[16];
  tcgen05_fence_after_thread_sync();                         // [o_fence]
  tcgen05_ld_32x32b(sums, own_lanes(allocation, kOColumn + 8));  // [o_read]
  tcgen05_wait_ld();                                         // [o_read_wait]
  write_floats(o + row * 16, sums);
  sync_cluster();                                             // [exit_barrier]
  if (threadIdx.x < 32) tcgen05_dealloc<2>(allocation, 512);  // [dealloc]
}

int main() {
  std::vector<float> want(kM * 16);
  for (int round = 0; round < kRounds; ++round)
    for (int i = 0; i < kM * 16; ++i) want[i] += q_of(round, i / 16) * k_of(0) * v_of(round, 8 + i % 16);
  Buffer o(std::vector<float>(want.size(), 0.5f));
  kernel<<<2, 128>>>(o.data());
  finish_launch();
  return report(o.download(), want);
}
