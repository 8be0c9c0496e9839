// mbarrier objects in shared memory, and the fences that go with them.
#pragma once

#include <cstdint>

#include "watchdog.cuh"

namespace shmoo {

__device__ inline void mbarrier_init(uint64_t* barrier, uint32_t arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(barrier)), "r"(arrivals) : "memory");
}

__device__ inline void mbarrier_arrive(uint64_t* barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(barrier)) : "memory");
}

__device__ inline void mbarrier_arrive_expect_tx(uint64_t* barrier, uint32_t bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(barrier)), "r"(bytes)
               : "memory");
}

__device__ inline bool mbarrier_try_wait_parity(uint64_t* barrier, uint32_t parity) {
  uint32_t complete;
  asm volatile(
      "{ .reg .pred complete;"
      "  mbarrier.try_wait.parity.shared::cta.b64 complete, [%1], %2;"
      "  selp.b32 %0, 1, 0, complete; }"
      : "=r"(complete)
      : "r"(shared_address(barrier)), "r"(parity)
      : "memory");
  return complete;
}

// Waits for phase number `phase` (or any number of the same parity) to complete.
__device__ inline void mbarrier_wait(uint64_t* barrier, uint32_t phase, Watchdog watchdog, const char* name) {
  wait_until([=] { return mbarrier_try_wait_parity(barrier, phase & 1); }, watchdog, name, shared_address(barrier),
             phase);
}

__device__ inline void fence_mbarrier_init() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

// Orders ordinary accesses before those of the copy engine and the tensor cores.
__device__ inline void fence_proxy_async() { asm volatile("fence.proxy.async;" ::: "memory"); }

}  // namespace shmoo
