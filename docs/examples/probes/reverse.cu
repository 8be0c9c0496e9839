// shmoo-axis: THREADS 32 128
#include <shmoo/diagnostic.cuh>

namespace SHMOO_VARIANT {

__global__ void reverse(const int* in, int* out, bool synchronise) {
  __shared__ int staged[THREADS];
  staged[threadIdx.x] = in[threadIdx.x];
  if (synchronise) __syncthreads();
  out[threadIdx.x] = staged[THREADS - 1 - threadIdx.x];
}

shmoo::Result run(const shmoo::Params& params) {
  std::vector<int> codes(THREADS);
  for (int i = 0; i < THREADS; ++i) codes[i] = params.integer("first", 1) + i;
  shmoo::DeviceArray<int> in(codes), out(THREADS);  // `out` starts poisoned

  reverse<<<1, THREADS>>>(in.data(), out.data(), params.choice("fault", {"none", "no_barrier"}) == 0);
  shmoo::synchronize();

  shmoo::Result result;
  result.compare("reversed", out.download(), std::vector<int>(codes.rbegin(), codes.rend()));
  return result;
}

}  // namespace SHMOO_VARIANT

SHMOO_DIAGNOSTIC(run)
