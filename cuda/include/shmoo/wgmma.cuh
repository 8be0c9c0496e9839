// Warpgroup matrix multiplication (PTX ISA 9.7.15), for bf16 operands and an f32 accumulator. sm_90a only.
#pragma once

#include <cstdint>

namespace shmoo {

constexpr int kWarpgroupThreads = 128;

enum class WgmmaSwizzle : uint64_t { kNone = 0, k128B = 1, k64B = 2, k32B = 3 };

// The offsets are in bytes. K-major, `stride` steps to the next 8 rows, and `leading` along K if unswizzled.
__device__ inline uint64_t wgmma_descriptor(const void* shared, uint32_t leading, uint32_t stride,
                                            WgmmaSwizzle swizzle = WgmmaSwizzle::kNone) {
  const auto encode = [](uint64_t bytes) { return (bytes & 0x3FFFF) >> 4; };
  return encode(__cvta_generic_to_shared(shared)) | encode(leading) << 16 | encode(stride) << 32 |
         static_cast<uint64_t>(swizzle) << 62;
}

__device__ inline void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

__device__ inline void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int Pending>
__device__ void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// The fence and the wait name no registers, so the compiler may move uses past them. This stops it.
template <int Count>
__device__ void wgmma_pin(float (&registers)[Count]) {
#pragma unroll
  for (int i = 0; i < Count; ++i) asm volatile("" : "+f"(registers[i])::"memory");
}

template <int Count>
__device__ void wgmma_pin(uint32_t (&registers)[Count]) {
#pragma unroll
  for (int i = 0; i < Count; ++i) asm volatile("" : "+r"(registers[i])::"memory");
}

// Where element `index` of this thread's accumulator lies in the 64 x N result.
__device__ inline int wgmma_row(int index) {
  return threadIdx.x % kWarpgroupThreads / 32 * 16 + threadIdx.x % 32 / 4 + index / 2 % 2 * 8;
}

__device__ inline int wgmma_column(int index) { return index / 4 * 8 + threadIdx.x % 4 * 2 + index % 2; }

#define SHMOO_8(d, i) \
  "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), "+f"(d[i + 4]), "+f"(d[i + 5]), "+f"(d[i + 6]), \
      "+f"(d[i + 7])
#define SHMOO_32(d, i) SHMOO_8(d, i), SHMOO_8(d, i + 8), SHMOO_8(d, i + 16), SHMOO_8(d, i + 24)
#define SHMOO_FIRST_32                                                     \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
  "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define SHMOO_FIRST_64                                                                             \
  SHMOO_FIRST_32 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
                 "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"

// D += A * B over 16 of K, with N = 128. A is in shared memory and K-major.
template <bool BMnMajor = false>
__device__ void wgmma_bf16(float (&d)[64], uint64_t a, uint64_t b) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16 {" SHMOO_FIRST_64 "}, %64, %65, 1, 1, 1, 0, %66;"
               : SHMOO_32(d, 0), SHMOO_32(d, 32)
               : "l"(a), "l"(b), "n"(int{BMnMajor}));
}

// The same with A in registers.
template <bool BMnMajor = false>
__device__ void wgmma_bf16(float (&d)[64], const uint32_t (&a)[4], uint64_t b) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16 {" SHMOO_FIRST_64
               "}, {%64, %65, %66, %67}, %68, 1, 1, 1, %69;"
               : SHMOO_32(d, 0), SHMOO_32(d, 32)
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "n"(int{BMnMajor}));
}

// The same with N = 64.
template <bool BMnMajor = false>
__device__ void wgmma_bf16(float (&d)[32], const uint32_t (&a)[4], uint64_t b) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 {" SHMOO_FIRST_32
               "}, {%32, %33, %34, %35}, %36, 1, 1, 1, %37;"
               : SHMOO_32(d, 0)
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "n"(int{BMnMajor}));
}

#undef SHMOO_8
#undef SHMOO_32
#undef SHMOO_FIRST_32
#undef SHMOO_FIRST_64

}  // namespace shmoo
