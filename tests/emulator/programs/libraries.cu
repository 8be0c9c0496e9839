// NVIDIA's own libraries: code that we did not write, and that must get no error.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda/semaphore>

#include "cases.cuh"

namespace cg = cooperative_groups;

__global__ void tiles(int* out) {
  auto block = cg::this_thread_block();
  int t = block.thread_rank();
  int wide = cg::reduce(cg::tiled_partition<64>(block), 1, cg::plus<int>());
  int scanned = cg::inclusive_scan(cg::tiled_partition<8>(block), 1), odd = 0;
  if (t % 2) odd = cg::reduce(cg::coalesced_threads(), 0, cg::plus<int>());
  out[t] = wide + scanned + odd + cg::labeled_partition(cg::tiled_partition<32>(block), t % 4).size();
}
CASE(cooperative_tiles) {
  int* out = unwritten<int>(128);
  tiles<<<1, 128>>>(out);
  return wrong(out, 128, [](int i) { return 64 + i % 8 + 1 + 8; });
}

__global__ void rotate(int* a, int* b) {
  auto grid = cg::this_grid();
  for (int round = 0; round < 2; ++round) {
    b[grid.thread_rank()] = a[(grid.thread_rank() + 64) % grid.size()];
    grid.sync();
    a[grid.thread_rank()] = b[(grid.thread_rank() + 64) % grid.size()];
    grid.sync();
  }
}
CASE(grid_sync) {
  int *a = counting(384), *b = unwritten<int>(384);
  void* arguments[] = {&a, &b};
  cudaLaunchCooperativeKernel(reinterpret_cast<void*>(rotate), 6, 64, arguments);
  return wrong(a, 384, [](int i) { return (i + 256) % 384; });
}

__global__ void __cluster_dims__(4) cluster_histogram(const int* in, int* out) {
  __shared__ int bins[8];
  auto cluster = cg::this_cluster();
  if (threadIdx.x < 8) bins[threadIdx.x] = 0;
  cluster.sync();
  int bin = in[cluster.thread_rank()] % 32;
  atomicAdd(cluster.map_shared_rank(bins, bin / 8) + bin % 8, 1);
  cluster.sync();
  if (threadIdx.x < 8) out[blockIdx.x * 8 + threadIdx.x] = bins[threadIdx.x];
}
CASE(distributed_shared_memory) {
  int* out = unwritten<int>(32);
  cluster_histogram<<<4, 64>>>(counting(256), out);
  return wrong(out, 32, [](int) { return 8; });
}

#pragma nv_diag_suppress static_var_with_dynamic_init
__global__ void staged(const int* in, int* out) {
  __shared__ alignas(16) int s[2][64], bulk[64], grouped[64];
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  auto block = cg::this_thread_block();
  if (threadIdx.x == 0) init(&barrier, block.size());
  auto pipeline = cuda::make_pipeline(block, &state);
  int sum = 0;
  for (int fetched = 0, used = 0; used < 5; ++used) {
    for (; fetched < 5 && fetched < used + 2; ++fetched) {
      pipeline.producer_acquire();
      cuda::memcpy_async(block, s[fetched % 2], in + 64 * fetched, 256, pipeline);
      pipeline.producer_commit();
    }
    pipeline.consumer_wait();
    sum += s[used % 2][63 - threadIdx.x];
    pipeline.consumer_release();
  }
  cuda::memcpy_async(block, bulk, in, cuda::aligned_size_t<16>(256), barrier);
  barrier.arrive_and_wait();
  cg::memcpy_async(block, grouped, in, 256);
  cg::wait(block);
  out[threadIdx.x] = sum - 3 * bulk[63 - threadIdx.x] - 2 * grouped[63 - threadIdx.x];
}
CASE(pipeline_and_barrier) {
  int* out = unwritten<int>(64);
  staged<<<1, 64>>>(counting(320), out);
  return wrong(out, 64, [](int) { return 640; });
}

__device__ cuda::binary_semaphore<cuda::thread_scope_device> guard{1};
__global__ void message(int* flag, int* data) {
  cuda::atomic_ref<int, cuda::thread_scope_device> ready(*flag);
  if (blockIdx.x == gridDim.x - 1) {
    data[0] = 7;
    ready.store(1, cuda::memory_order_release);
    ready.notify_all();
  }
  ready.wait(0, cuda::memory_order_acquire);
  guard.acquire();
  data[1] += data[0];
  guard.release();
}
CASE(atomic_wait_and_semaphore) {
  int* data = zeros(2);
  message<<<4, 1>>>(zeros(1), data);
  return wrong(data, 2, [](int i) { return i ? 28 : 7; });
}

__global__ void sort_in_block(const int* in, int* out, int valid) {
  using Radix = cub::BlockRadixSort<int, 64, 2>;
  using Merge = cub::BlockMergeSort<int, 64, 2>;
  __shared__ union {
    Radix::TempStorage radix;
    Merge::TempStorage merge;
  } storage;
  int keys[2] = {in[2 * threadIdx.x], in[2 * threadIdx.x + 1]};
  Radix(storage.radix).SortDescending(keys, 0, 8);
  __syncthreads();
  Merge(storage.merge).Sort(keys, cuda::std::less<int>(), valid, 1000);
  for (int k = 0; k < 2; ++k)
    if (2 * threadIdx.x + k < valid) out[2 * threadIdx.x + k] = keys[k];
}
CASE(block_sorts) {
  int* out = unwritten<int>(101);
  sort_in_block<<<1, 64>>>(filled<int>(128, [](int i) { return i * 37 % 128; }), out, 101);
  return wrong(out, 101, [](int i) { return 27 + i; });
}

CASE(decoupled_look_back) {
  const int n = 20001;
  int *in = filled<int>(n, [](int) { return 1; }), *out = unwritten<int>(n), *total = unwritten<int>(1);
  size_t bytes = 1 << 20;
  cub::DeviceScan::ExclusiveSum(unwritten<char>(bytes), bytes, in, out, n);
  cub::DeviceReduce::Sum(unwritten<char>(bytes), bytes, in, total, n);
  return wrong(out, n, [](int i) { return i; }) + wrong(total, 1, [](int) { return n; });
}
