// Bounded waits. One that runs out says who waited for what, then traps.
#pragma once

#include <cstdint>

namespace shmoo {

// Lives in mapped host memory, which can still be read after a trap has destroyed the context.
struct WaitReport {
  uint32_t claimed, written;
  uint32_t block, thread, address, phase;
  char name[40];
};

struct Watchdog {
  WaitReport* report;
  uint64_t limit_ns;
};

#ifdef __CUDACC__

__device__ inline uint64_t globaltimer() {
  uint64_t nanoseconds;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds;
}

__device__ inline uint32_t shared_address(const volatile void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(const_cast<const void*>(pointer)));
}

__device__ inline void report_and_trap(Watchdog watchdog, const char* name, uint32_t address, uint32_t phase) {
  volatile WaitReport* report = watchdog.report;
  if (atomicCAS(&watchdog.report->claimed, 0, 1) == 0) {
    report->block = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
    report->thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    report->address = address;
    report->phase = phase;
#pragma unroll 1
    for (unsigned i = 0; name[i] && i + 1 < sizeof report->name; ++i) report->name[i] = name[i];
    __threadfence_system();
    report->written = 1;
    __threadfence_system();
  }
  // Trapping at once would cut off the thread that is writing the report.
  const uint64_t start = globaltimer();
  while (!report->written && globaltimer() - start < watchdog.limit_ns) {
  }
  __trap();
}

template <class Ready>
__device__ void wait_until(Ready ready, Watchdog watchdog, const char* name, uint32_t address, uint32_t phase) {
  if (ready()) return;
  const uint64_t start = globaltimer();
  while (!ready()) {
    // The timer also runs while another process has the GPU, so look once more before giving up.
    if (globaltimer() - start > watchdog.limit_ns && !ready()) report_and_trap(watchdog, name, address, phase);
  }
}

#endif

}  // namespace shmoo
