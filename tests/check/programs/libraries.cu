// Correct code over NVIDIA's own libraries, which must get no error. Each case checks itself.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#ifdef WITH_SORT  // It doubles the compile time.
#include <thrust/sort.h>
#endif

#include <algorithm>
#include <cassert>
#include <cstdio>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <numeric>
#include <string>

#pragma nv_diag_suppress static_var_with_dynamic_init

namespace cg = cooperative_groups;

constexpr int kThreads = 128;

__global__ void tile_reduce(const int*, int*) {
  auto tile = cg::tiled_partition<64>(cg::this_thread_block());
  const int count = cg::reduce(tile, 1, cg::plus<int>());
  assert(count == 64);
}

__global__ void coalesced_append(const int* in, int* out) {
  if (in[threadIdx.x] % 3) return;
  auto active = cg::coalesced_threads();
  int first = active.thread_rank() == 0 ? atomicAdd(out, active.size()) : 0;
  out[1 + active.shfl(first, 0) + active.thread_rank()] = threadIdx.x;
}

__global__ void barrier_copy(const int* in, int*) {
  __shared__ alignas(16) int tile[kThreads];
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  auto block = cg::this_thread_block();
  if (threadIdx.x == 0) init(&barrier, kThreads);
  block.sync();
  cuda::memcpy_async(block, tile, in, cuda::aligned_size_t<16>(sizeof tile), barrier);
  barrier.arrive_and_wait();
  assert(tile[kThreads - 1 - threadIdx.x] == kThreads - 1 - threadIdx.x);
}

__global__ void two_stage_pipeline(const int* in, int*) {
  __shared__ int stages[2][kThreads];
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  auto block = cg::this_thread_block();
  auto pipeline = cuda::make_pipeline(block, &state);
  for (int used = 0, fetched = 0; used < 4; ++used) {
    for (; fetched < 4 && fetched < used + 2; ++fetched) {
      pipeline.producer_acquire();
      cuda::memcpy_async(block, stages[fetched % 2], in + kThreads * fetched, sizeof stages[0], pipeline);
      pipeline.producer_commit();
    }
    pipeline.consumer_wait();
    assert(stages[used % 2][threadIdx.x ^ 127] == used * kThreads + (threadIdx.x ^ 127));
    pipeline.consumer_release();
  }
}

__global__ void spin_lock(const int*, int* out) {
  cuda::atomic_ref<int, cuda::thread_scope_device> lock(out[0]);
  if (threadIdx.x >= 8) return;
  while (lock.exchange(1, cuda::memory_order_acquire)) {}
  ++out[1];
  lock.store(0, cuda::memory_order_release);
}

static bool runs(void (*kernel)(const int*, int*)) {
  thrust::device_vector<int> in(1024), out(1024);
  thrust::sequence(in.begin(), in.end());
  kernel<<<2, kThreads>>>(in.data().get(), out.data().get());
  return cudaDeviceSynchronize() == cudaSuccess;
}

// Enough values for several tiles, so that the blocks must cooperate.
static bool thrust_agrees(const std::string& algorithm) {
  thrust::host_vector<int> host(9000);
  for (size_t i = 0; i < host.size(); ++i) host[i] = i * 7919 % 10007;
  thrust::device_vector<int> device = host;
  if (algorithm == "reduce")
    return thrust::reduce(device.begin(), device.end()) == std::accumulate(host.begin(), host.end(), 0);
  if (algorithm == "scan") {
    thrust::inclusive_scan(device.begin(), device.end(), device.begin());
    std::partial_sum(host.begin(), host.end(), host.begin());
  } else {
#ifdef WITH_SORT
    thrust::sort(device.begin(), device.end());
#endif
    std::sort(host.begin(), host.end());
  }
  return thrust::host_vector<int>(device) == host;
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    const std::string name = argv[i];
    const bool right = name == "tile_reduce"          ? runs(tile_reduce)
                       : name == "coalesced_append"   ? runs(coalesced_append)
                       : name == "barrier_copy"       ? runs(barrier_copy)
                       : name == "two_stage_pipeline" ? runs(two_stage_pipeline)
                       : name == "spin_lock"          ? runs(spin_lock)
                                                      : thrust_agrees(name);
    printf("%s is %s\n", argv[i], right ? "right" : "wrong");
  }
}
