// Prints what each atomic leaves in memory for every pair of edge values. atomic_edges.txt is an H200's output.
#include <cstdio>

using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
constexpr int kValues = 8;

__device__ const u16 halves[] = {0, 0x8000, 1, 0x3C01, 0x7BFF, 0xFC00, 0x7C00, 0xFE01};
__device__ const u16 bfloats[] = {0, 0x8000, 1, 0x3F81, 0x7F7F, 0xFF80, 0x7F80, 0xFFC1};
__device__ const u32 words[] = {0, 0x80000000, 1, 0x80800001, 0x00800000, 0xFF800000, 0x7F800000, 0xFFC00001};
__device__ const u64 doubles[] = {0, 1ull << 63, 1, 0x3FF0000000000001, 0x7FF0000000000001, 0xFFFull << 52, 0x7FFull << 52,
                                  0xFFF8000000000002};
__device__ u64 in_global[kValues * kValues], results[kValues * kValues];

#define ATOMIC(name, Type, constraint, values, text)                                           \
  __global__ void name(bool shared) {                                                          \
    __shared__ u64 in_shared[kValues * kValues];                                               \
    u64* cell = (shared ? in_shared : in_global) + threadIdx.x;                                \
    *cell = values[threadIdx.x / kValues];                                                     \
    Type old, operand = values[threadIdx.x % kValues];                                         \
    asm volatile(text : "=" constraint(old) : "l"(cell), constraint(operand) : "memory");      \
    results[threadIdx.x] = old == values[threadIdx.x / kValues] ? *cell : 0xBAD;               \
  }

ATOMIC(add_f16, u16, "h", halves, "atom.add.noftz.f16 %0, [%1], %2;")
ATOMIC(add_bf16, u16, "h", bfloats, "atom.add.noftz.bf16 %0, [%1], %2;")
ATOMIC(add_f32, u32, "r", words, "atom.add.f32 %0, [%1], %2;")
ATOMIC(add_f64, u64, "l", doubles, "atom.add.f64 %0, [%1], %2;")
ATOMIC(inc_u32, u32, "r", words, "atom.inc.u32 %0, [%1], %2;")
ATOMIC(dec_u32, u32, "r", words, "atom.dec.u32 %0, [%1], %2;")
ATOMIC(min_s32, u32, "r", words, "atom.min.s32 %0, [%1], %2;")
ATOMIC(max_s64, u64, "l", doubles, "atom.max.s64 %0, [%1], %2;")
ATOMIC(min_f16, u16, "h", halves, "{ .reg .b16 t; atom.min.noftz.v2.f16 {%0, t}, [%1], {%2, %2}; }")
ATOMIC(max_bf16, u16, "h", bfloats, "{ .reg .b16 t; atom.max.noftz.v2.bf16 {%0, t}, [%1], {%2, %2}; }")

void print(const char* name, void (*kernel)(bool), bool shared) {
  u64 values[kValues * kValues];
  kernel<<<1, kValues * kValues>>>(shared);
  cudaMemcpyFromSymbol(values, results, sizeof values);
  printf("%s %s:", name, shared ? "shared" : "global");
  for (u64 value : values) printf(" %llx", value);
  printf("\n");
}

#define BOTH(name) print(#name, name, false), print(#name, name, true)

int main() {
  BOTH(add_f16), BOTH(add_bf16), BOTH(add_f32), BOTH(add_f64), BOTH(inc_u32), BOTH(dec_u32), BOTH(min_s32), BOTH(max_s64);
  print("min_f16", min_f16, false), print("max_bf16", max_bf16, false);
  return cudaDeviceSynchronize();
}
