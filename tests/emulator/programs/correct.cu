// Correct kernels in many styles. Each must give the right values and no error.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "cases.cuh"

__global__ void tiled_matmul(const float* a, const float* b, float* c, int n) {
  __shared__ float as[16][16], bs[16][16];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
  float sum = 0;
  for (int k = 0; k < n; k += 16) {
    as[y][x] = row < n && k + x < n ? a[row * n + k + x] : 0;
    bs[y][x] = column < n && k + y < n ? b[(k + y) * n + column] : 0;
    __syncthreads();
    for (int i = 0; i < 16; ++i) sum += as[y][i] * bs[i][x];
    __syncthreads();
  }
  if (row < n && column < n) c[row * n + column] = sum;
}
CASE(tiled_matmul) {
  float *twice = filled<float>(400, [](int i) { return i % 21 ? 0 : 2; }), *c = unwritten<float>(400);
  tiled_matmul<<<dim3(2, 2), dim3(16, 16)>>>(counting<float>(400), twice, c, 20);
  return wrong(c, 400, [](int i) { return 2 * i; });
}

__global__ void last_block_sums(const int* in, volatile int* partial, unsigned* count, int* total) {
  extern __shared__ int s[];
  __shared__ bool is_last;
  s[threadIdx.x] = in[blockIdx.x * blockDim.x + threadIdx.x];
  for (int step = blockDim.x / 2; step; step /= 2) {
    __syncthreads();
    if (threadIdx.x < step) s[threadIdx.x] += s[threadIdx.x + step];
  }
  if (threadIdx.x == 0) {
    partial[blockIdx.x] = s[0];
    __threadfence();
    is_last = atomicInc(count, gridDim.x) == gridDim.x - 1;
    __threadfence();
  }
  __syncthreads();
  if (is_last && threadIdx.x < gridDim.x) atomicAdd(total, const_cast<int*>(partial)[threadIdx.x]);
}
CASE(threadfence_reduction) {
  int* total = zeros(1);
  last_block_sums<<<8, 64, 256>>>(counting(512), unwritten<int>(8), zeros<unsigned>(1), total);
  return wrong(total, 1, [](int) { return 511 * 256; });
}

constexpr long long kPatience = 1 << 30;  // cycles

__global__ void last_block_resets(unsigned* count, int* winners) {
  __shared__ unsigned ticket;
  if (threadIdx.x == 0) ticket = atomicAdd(count, 1);
  __syncthreads();
  if (ticket == gridDim.x - 1 && threadIdx.x == 40) *count = 0, ++*winners;
}
__global__ void last_lane_resets(unsigned* count, int* winners) {
  if (atomicAdd(count, 1) == gridDim.x * blockDim.x - 1) *count = 0, ++*winners;
}
__global__ void waiter_resets(unsigned* count, int* winners) {
  if (blockIdx.x) {
    atomicAdd(count, 1);
  } else {
    for (const auto start = clock64(); atomicAdd(count, 0) != gridDim.x - 1;)
      if (clock64() - start > kPatience) return;
    *count = 0, ++*winners;
  }
}
CASE(plain_reset_of_a_ticket_counter) {
  unsigned* count = zeros<unsigned>(1);
  int* winners = zeros(1);
  last_block_resets<<<20, 64>>>(count, winners);
  last_lane_resets<<<3, 64>>>(count, winners);
  waiter_resets<<<6, 1>>>(count, winners);
  return wrong(winners, 1, [](int) { return 3; });
}

__global__ void whole_warp_stores(int* out) {
  __shared__ alignas(16) int tile[32];
  tile[threadIdx.x] = threadIdx.x;
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncwarp();
  asm volatile(
      "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 128;"
      "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::"l"(out),
      "r"(shared_address(tile))
      : "memory");
}
CASE(one_bulk_store_from_every_lane) {
  int* out = unwritten<int>(32);
  whole_warp_stores<<<1, 32>>>(out);
  return wrong(out, 32, [](int i) { return i; });
}

__global__ void store_past_the_end(int* end, unsigned size) {
  __shared__ alignas(16) int tile[4];
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(end), "r"(shared_address(tile)), "r"(size)
               : "memory");
}
CASE(empty_bulk_store_needs_no_alignment) { return store_past_the_end<<<1, 1>>>(zeros(5) + 5, 0), 0; }

__global__ void through_vector_registers(const int* in, int* out) {
  asm volatile(
      "{ .reg .v4 .s32 quad, copy<2>; .reg .v2 .s32 pair; ld.global.v4.s32 quad, [%1]; mov.v4.s32 copy1, quad;"
      "  { .reg .s32 quad; mov.s32 quad, 100; add.s32 pair.x, copy1.w, quad; }"
      "  max.s32 pair.g, quad.r, quad.z; mov.v2.s32 pair, {pair.y, pair.x}; st.global.v2.s32 [%0], pair; }" ::"l"(
          out + 2 * threadIdx.x),
      "l"(in + 4 * threadIdx.x)
      : "memory");
}
CASE(vector_registers) {
  int* out = unwritten<int>(64);
  through_vector_registers<<<1, 32>>>(counting(128), out);
  return wrong(out, 64, [](int i) { return i / 2 * 4 + (i % 2 ? 103 : 2); });
}

// Lane r frees the stage in rank r. Only rank 0 fills it, so rank 0 hears of lane 0's arrival alone.
__global__ __cluster_dims__(2) void free_in_both_ranks(int* out) {
  __shared__ unsigned long long barriers[2];
  const unsigned empty = shared_address(barriers), full = empty + 8, lane = threadIdx.x % 32;
  const auto arrive_in_each = [&](unsigned barrier) {
    if (lane < 2)
      asm volatile("{ .reg .b32 far; mapa.shared::cluster.u32 far, %0, %1;"
                   "mbarrier.arrive.release.cluster.shared::cluster.b64 _, [far]; }" ::"r"(barrier), "r"(lane) : "memory");
  };
  const auto wait = [](unsigned barrier, int parity) {
    int done = 0;
    for (const auto start = clock64(); !done && clock64() - start < kPatience;)
      asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.acquire.cluster.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
                   : "=r"(done) : "r"(barrier), "r"(parity) : "memory");
  };
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 2; mbarrier.init.shared.b64 [%0 + 8], 1;" ::"r"(empty));
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
  if (threadIdx.x >= 32) {
    arrive_in_each(empty);
    if (lane < 2) wait(full, 0);
    arrive_in_each(empty);
  } else if (blockIdx.x == 0 && lane < 2) {
    wait(empty, 0);
    arrive_in_each(full);
  }
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
  if (threadIdx.x == 0) out[blockIdx.x] = 1;
}
CASE(a_lane_for_each_rank_arrives) {
  int* out = zeros(2);
  free_in_both_ranks<<<2, 64>>>(out);
  return wrong(out, 2, [](int) { return 1; });
}

__global__ void barrier_lives_twice(int* out) {
  __shared__ unsigned long long barrier;
  const unsigned at = shared_address(&barrier);
  for (int life = 0; life < 2; ++life) {
    if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 64;" ::"r"(at) : "memory");
    __syncthreads();
    asm volatile("{ .reg .pred p; mbarrier.arrive.shared.b64 _, [%0];"
                 "AGAIN: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra AGAIN; }" ::"r"(at) : "memory");
    __syncthreads();
    if (threadIdx.x == 0) {
      asm volatile("mbarrier.inval.shared.b64 [%0];" ::"r"(at) : "memory");
      ++*out;
    }
  }
}
CASE(invalidate_and_initialise_again) {
  int* out = zeros(1);
  barrier_lives_twice<<<1, 64>>>(out);
  return wrong(out, 1, [](int) { return 2; });
}

__global__ void locked_increment(int* lock, int* counter) {
  while (atomicCAS(lock, 0, 1)) {}
  __threadfence();
  *counter += 1;
  __threadfence();
  atomicExch(lock, 0);
}
CASE(lock_in_every_lane) {
  int* counter = zeros(1);
  locked_increment<<<2, 64>>>(zeros(1), counter);
  return wrong(counter, 1, [](int) { return 128; });
}

__global__ void chain_backwards(volatile int* flags, int* data) {
  int next = blockIdx.x + 1;
  if (threadIdx.x == 0 && next < gridDim.x) {
    for (unsigned pause = 8; !flags[next]; pause = min(2 * pause, 256u)) __nanosleep(pause);
    __threadfence();
  }
  __syncthreads();
  data[blockIdx.x * 64 + threadIdx.x] = next < gridDim.x ? data[next * 64 + 63 - threadIdx.x] + 1 : 0;
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    flags[blockIdx.x] = 1;
  }
}
CASE(waits_for_later_blocks) {
  int* data = unwritten<int>(12 * 64);
  chain_backwards<<<12, 64>>>(zeros(12), data);
  return wrong(data, 12 * 64, [](int i) { return 11 - i / 64; });
}

__global__ void semaphore(int* turn, int* out) {
  int seen = -1, mine = gridDim.x - 1 - blockIdx.x;
  while (__syncthreads_and(seen != mine))
    if (threadIdx.x == 0) asm volatile("ld.acquire.gpu.b32 %0, [%1];" : "=r"(seen) : "l"(turn) : "memory");
  out[threadIdx.x] = out[threadIdx.x] * 10 + blockIdx.x;
  __syncthreads();
  if (threadIdx.x == 0) asm volatile("st.release.gpu.b32 [%0], %1;" ::"l"(turn), "r"(mine + 1) : "memory");
}
CASE(barrier_in_the_spin_loop) {
  int* out = zeros(64);
  semaphore<<<4, 64>>>(zeros(1), out);
  return wrong(out, 64, [](int) { return 3210; });
}

__global__ void lanes_hand_over(int* out) {
  __shared__ volatile int turn;
  __shared__ int value;
  if (threadIdx.x == 0) turn = 31, value = 0;
  __syncwarp();
  while (turn != threadIdx.x) {}
  __threadfence_block();
  out[threadIdx.x] = value++;
  __threadfence_block();
  turn = threadIdx.x - 1;
}
CASE(lanes_wait_for_each_other) {
  int* out = unwritten<int>(32);
  lanes_hand_over<<<1, 32>>>(out);
  return wrong(out, 32, [](int i) { return 31 - i; });
}

__global__ void patient(volatile int* flag, int* out) {
  long long start = clock64();
  if (threadIdx.x == 32) {
    while (clock64() - start < 1'000'000) {}
    *flag = 1;
  } else if (threadIdx.x == 0) {
    while (!*flag && clock64() - start < 2'000'000'000) {}
    *out = *flag;
  }
}
CASE(bounded_wait_outlasts_a_delay) {
  int* out = zeros(1);
  patient<<<1, 64>>>(zeros(1), out);
  return wrong(out, 1, [](int) { return 1; });
}

__global__ void early_return(int* out, int n) {
  __shared__ int s[128];
  if (threadIdx.x >= n) return;
  s[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = s[n - 1 - threadIdx.x];
}
CASE(return_before_the_barrier) {
  int* out = unwritten<int>(50);
  early_return<<<1, 128>>>(out, 50);
  return wrong(out, 50, [](int i) { return 49 - i; });
}

__host__ __device__ int collatz(int n) {
  int steps = 0;
  for (; n > 1; ++steps) {
    if (__builtin_expect(n == 40, 0)) break;
    n = n % 2 ? 3 * n + 1 : n / 2;
  }
  return steps;
}
__global__ void reconverges(int* out) {
  int steps = collatz(threadIdx.x);
  out[threadIdx.x] = __activemask() == ~0u ? steps : -1;
}
CASE(reconvergence) {
  int* out = unwritten<int>(64);
  reconverges<<<1, 64>>>(out);
  return wrong(out, 64, collatz);
}

__global__ void meet_in_branches(int* out) {
  __shared__ int s[32];
  int lane = threadIdx.x, other;
  if (lane % 2) {
    s[lane] = lane;
    __syncwarp();
    other = __shfl_xor_sync(~0u, s[lane - 1] * 3, 1);
    out[lane] = other;
  } else {
    s[lane] = lane;
    __syncwarp();
    other = __shfl_xor_sync(~0u, s[lane + 1] + 100, 1);
    atomicExch(out + lane, other);
  }
}
CASE(sync_in_both_branches) {
  int* out = unwritten<int>(32);
  meet_in_branches<<<1, 32>>>(out);
  return wrong(out, 32, [](int i) { return i % 2 ? i + 100 : 3 * i; });
}

__global__ void producer_consumer(int* out) {
  __shared__ int s[64];
  int i = threadIdx.x % 64, sum = 0;
  for (int round = 0; round < 4; ++round) {
    if (threadIdx.x < 64) {
      if (round) asm volatile("bar.sync 2, 128;" ::: "memory");
      s[i] = round * i;
      asm volatile("bar.arrive 1, 128;" ::: "memory");
    } else {
      asm volatile("bar.sync 1, 128;" ::: "memory");
      sum += s[63 - i];
      if (round < 3) asm volatile("bar.arrive 2, 128;" ::: "memory");
    }
  }
  int count = __syncthreads_count(threadIdx.x % 4 == 0) + __syncthreads_or(threadIdx.x == 77);
  if (threadIdx.x >= 64) out[i] = sum + count;
}
CASE(named_barriers) {
  int* out = unwritten<int>(64);
  producer_consumer<<<1, 128>>>(out);
  return wrong(out, 64, [](int i) { return 6 * (63 - i) + 33; });
}

__host__ __device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
struct Shape {
  __device__ virtual int area(int) const = 0;
};
struct Square : Shape {
  __device__ int area(int x) const override { return x * x; }
};
struct Strip : Shape {
  __device__ int area(int x) const override { return 2 * x; }
};
struct Triple {
  char tag;
  double value;
  short parts[3];
};
__device__ __noinline__ Triple bumped(Triple t, int* by) {
  t.value += *by;
  t.parts[*by % 3] = 5;
  __syncthreads();
  return t;
}
__device__ int negated(int x) { return -x; }
__device__ int doubled(int x) { return 2 * x; }
__device__ int (*table[2])(int) = {negated, doubled};
__constant__ int weights[4] = {1, 10, 100, 1000};
__global__ void calls(int* out) {
  int i = threadIdx.x;
  Shape* shape = i % 2 ? static_cast<Shape*>(new Square) : new Strip;
  Triple t = bumped({'a', 1.0, {0, 0, 0}}, &i);
  out[i] = fibonacci(i % 8) + shape->area(i) + table[i % 2](i) + weights[i % 4] + t.value + t.parts[i % 3];
  free(shape);
}
CASE(calls) {
  int* out = unwritten<int>(40);
  calls<<<1, 40>>>(out);
  return wrong(out, 40, [](int i) { return fibonacci(i % 8) + (i % 2 ? i * i + 2 * i : i) + int(pow(10, i % 4)) + i + 6; });
}

struct Padded {
  double wide;
  int narrow;
  bool operator==(const Padded& other) const { return wide == other.wide && narrow == other.narrow; }
};
__global__ void set_fields(Padded* p) { p[threadIdx.x].wide = 1, p[threadIdx.x].narrow = threadIdx.x; }
__global__ void copy_bytes(const Padded* in, Padded* out) {
  __shared__ int4 s[32];
  s[threadIdx.x] = reinterpret_cast<const int4*>(in)[threadIdx.x];
  __syncwarp();
  for (int word = 0; word < 4; ++word)
    reinterpret_cast<volatile int*>(out + threadIdx.x)[word] = reinterpret_cast<int*>(s + 31 - threadIdx.x)[word];
}
CASE(struct_padding) {
  Padded *in = unwritten<Padded>(32), *out = unwritten<Padded>(32);
  set_fields<<<1, 32>>>(in);
  copy_bytes<<<1, 32>>>(in, out);
  return wrong(out, 32, [](int i) { return Padded{1, 31 - i}; });
}

__global__ void discards_garbage(int* out, int n) {
  __shared__ volatile int s[32];
  int lane = threadIdx.x;
  if (lane < n) s[lane] = 1;
  int sum = s[lane];
  for (int step = 1; step < 32; step *= 2) {
    int lower = __shfl_up_sync(~0u, sum, step);
    sum += lane >= step ? lower : 0;
  }
  out[lane] = lane < n ? sum : 0;
}
CASE(garbage_that_is_discarded) {
  int* out = unwritten<int>(32);
  discards_garbage<<<1, 32>>>(out, 20);
  return wrong(out, 32, [](int i) { return i < 20 ? i + 1 : 0; });
}

__global__ void neighbouring_bytes(unsigned char* out) {
  __shared__ unsigned char s[96];
  s[threadIdx.x * 35 % 96] = threadIdx.x * 35 % 96;
  __syncthreads();
  out[threadIdx.x * 5 % 96] = s[threadIdx.x * 5 % 96];
}
CASE(bytes_of_one_word) {
  auto* out = unwritten<unsigned char>(96);
  neighbouring_bytes<<<1, 96>>>(out);
  return wrong(out, 96, [](int i) { return i; });
}

__global__ void atomics(int* i, float* f, double* d, __half2* h, __nv_bfloat16* b, unsigned long long* l) {
  __shared__ unsigned bins[4];
  int t = threadIdx.x;
  if (t < 4) bins[t] = 0;
  __syncthreads();
  atomicAdd(bins + t % 4, 1), atomicMin(i, -t), atomicMax(i + 1, t), atomicOr(i + 2, 1 << t % 8);
  atomicXor(i + 3, t + 1), atomicDec(reinterpret_cast<unsigned*>(i + 4), 9u), atomicSub(i + 5, 2);
  atomicAdd(reinterpret_cast<float4*>(f), make_float4(0, 0.5f, 1, 1.5f));
  atomicAdd(d, 0.25), atomicAdd(h, __floats2half2_rn(1, 0.5f)), atomicAdd(b, __float2bfloat16(1));
  atomicMax(l, 1ull << t % 64);
  __syncthreads();
  if (t == 0) atomicAdd(i + 6, bins[3]);
}
CASE(atomics) {
  auto i = zeros(7);
  auto f = zeros<float>(4);
  auto d = zeros<double>(1);
  auto h = zeros<unsigned short>(4);
  auto l = zeros<unsigned long long>(1);
  atomics<<<3, 96>>>(i, f, d, reinterpret_cast<__half2*>(h), reinterpret_cast<__nv_bfloat16*>(h + 2), l);
  const int ints[] = {-95, 95, 255, 96, 2, -576, 72};
  const int halves[] = {0x5C80, 0x5880, 0x4380, 0};  // 288 and 144; a bf16 sum of ones stops at 256
  return wrong(i, 7, [&](int k) { return ints[k]; }) + wrong(f, 4, [](int k) { return 144 * k; }) +
         wrong(d, 1, [](int) { return 72; }) + wrong(h, 4, [&](int k) { return halves[k]; }) +
         wrong(l, 1, [](int) { return 1ull << 63; });
}

__global__ void multiply_all(float* product) {
  int* word = reinterpret_cast<int*>(product);
  for (int seen = *word, guess = ~seen; guess != seen;)
    guess = seen, seen = atomicCAS(word, guess, __float_as_int(__int_as_float(guess) * (threadIdx.x % 8 ? 1 : 2)));
}
CASE(compare_and_swap_loop) {
  float* product = filled<float>(1, [](int) { return 1; });
  multiply_all<<<2, 40>>>(product);
  return wrong(product, 1, [](int) { return 1024; });
}

__global__ void double_buffered(const int* in, int* out, int tiles) {
  __shared__ alignas(16) int s[2][256];
  auto fetch = [&](int tile) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(&s[tile % 2][4 * threadIdx.x])),
                 "l"(in + 256 * tile + 4 * threadIdx.x), "r"(tile < tiles ? 16 : 0));
    asm volatile("cp.async.commit_group;");
  };
  int sum = 0;
  fetch(0);
  for (int tile = 0; tile < tiles; ++tile) {
    fetch(tile + 1);
    asm volatile("cp.async.wait_group 1;" ::: "memory");
    __syncthreads();
    sum += s[tile % 2][255 - threadIdx.x];
    __syncthreads();
  }
  asm volatile("cp.async.wait_all;" ::: "memory");
  out[threadIdx.x] = sum + s[tiles % 2][4 * threadIdx.x];
}
CASE(cp_async_pipeline) {
  int* out = unwritten<int>(64);
  double_buffered<<<1, 64>>>(counting(768), out, 3);
  return wrong(out, 64, [](int i) { return 768 + 3 * (255 - i); });
}

__device__ void wait_for(unsigned barrier, int parity) {
  asm volatile("{ .reg .pred p; AGAIN: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra AGAIN; }" ::"r"(barrier),
               "r"(parity)
               : "memory");
}
__global__ void ring_buffer(int* out) {
  __shared__ unsigned long long barriers[4];
  __shared__ int s[2][32];
  unsigned full = shared_address(barriers), empty = full + 16, lane = threadIdx.x % 32;
  if (threadIdx.x < 4) asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(full + 8 * lane), "r"(lane < 2 ? 32 : 2));
  __syncthreads();
  int sum = 0;
  for (int k = 0; k < 7; ++k) {
    int stage = k % 2, parity = k / 2 % 2;
    if (threadIdx.x < 32) {
      wait_for(empty + 8 * stage, parity ^ 1);
      s[stage][lane] = k * lane;
      asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(full + 8 * stage) : "memory");
    } else {
      wait_for(full + 8 * stage, parity);
      sum += s[stage][31 - lane];
      __syncwarp();
      if (lane == 0) asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(empty + 8 * stage) : "memory");
    }
  }
  if (threadIdx.x >= 32) out[threadIdx.x - 32] = sum;
}
CASE(mbarrier_ring) {
  int* out = unwritten<int>(64);
  ring_buffer<<<1, 96>>>(out);
  return wrong(out, 64, [](int i) { return 21 * (31 - i % 32); });
}

__global__ void __cluster_dims__(2) send_to_peer(int* out) {
  __shared__ unsigned long long barrier;
  __shared__ int s[32];
  unsigned local = shared_address(&barrier), remote, target;
  if (threadIdx.x == 0) {
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.mbarrier_init.release.cluster;" ::"r"(local));
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 128;" ::"r"(local));
  }
  __syncwarp();
  asm volatile("barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;" ::: "memory");
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(remote) : "r"(local), "r"(blockIdx.x % 2 ^ 1));
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(target) : "r"(shared_address(s + threadIdx.x)), "r"(blockIdx.x % 2 ^ 1));
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.u32 [%0], %1, [%2];" ::"r"(target),
               "r"(blockIdx.x), "r"(remote));
  wait_for(local, 0);
  out[blockIdx.x * 32 + threadIdx.x] = s[31 - threadIdx.x];
}
CASE(st_async) {
  int* out = unwritten<int>(128);
  send_to_peer<<<4, 32>>>(out);
  return wrong(out, 128, [](int i) { return i / 32 ^ 1; });
}

__host__ __device__ int by_switch(int i, int* scratch) {
  for (int k = 0; k < 8; ++k) scratch[(k * 3 + i) % 8] = k;
  switch (i % 9) {
    case 0: return scratch[i % 8];
    case 1: return i * i;
    case 2: return i / 3;
    case 3: return scratch[i / 8 % 8] - i;
    case 4: return i << 4;
    case 5: return 77 / (i + 1);
    case 6: return i ^ 21;
    case 7: return scratch[1] * 9;
  }
  return -1;
}
__global__ void local_arrays(int* out) {
  int scratch[8], t = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  out[t] = by_switch(t, scratch);
}
CASE(switch_and_local_array) {
  int *out = unwritten<int>(45), scratch[8];
  local_arrays<<<1, dim3(5, 3, 3)>>>(out);
  return wrong(out, 45, [&](int i) { return by_switch(i, scratch); });
}
