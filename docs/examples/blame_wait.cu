// Reverses 256 words through shared memory, and checks itself. With the argument `no-wait`, the kernel
// reads its tile without waiting for the bulk copy that fills it.
#include <cstdint>
#include <cstdio>
#include <cstring>

constexpr int kWords = 256;

__global__ void reverse(const uint32_t* in, uint32_t* out, bool waits) {
  __shared__ alignas(16) uint32_t tile[kWords];
  __shared__ uint64_t full;
  const uint32_t tile_address = __cvta_generic_to_shared(tile), barrier = __cvta_generic_to_shared(&full);
  if (threadIdx.x == 0) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(barrier) : "memory");
    asm volatile("fence.proxy.async;" ::: "memory");
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "n"(4 * kWords) : "memory");
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                 ::"r"(tile_address), "l"(in), "n"(4 * kWords), "r"(barrier) : "memory");
  }
  __syncthreads();

  const auto wait = [&] {
    for (uint32_t done = 0, tries = 0; !done; ++tries) {
      if (tries == 1 << 20) __trap();
      asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p;}"
                   : "=r"(done) : "r"(barrier) : "memory");
    }
  };
  if (waits) wait();
  out[threadIdx.x] = tile[kWords - 1 - threadIdx.x];
  if (!waits) wait();  // too late for the read, but the block must not exit under the copy
}

int main(int argc, char** argv) {
  uint32_t words[kWords], *in, *out;
  for (int i = 0; i < kWords; ++i) words[i] = 1000 + i;
  if (cudaMalloc(&in, sizeof words) || cudaMalloc(&out, sizeof words)) return 2;
  cudaMemcpy(in, words, sizeof words, cudaMemcpyHostToDevice);
  reverse<<<1, kWords>>>(in, out, argc < 2 || std::strcmp(argv[1], "no-wait") != 0);
  if (cudaMemcpy(words, out, sizeof words, cudaMemcpyDeviceToHost)) return 2;
  cudaFree(in);
  cudaFree(out);

  int wrong = 0;
  for (int i = 0; i < kWords; ++i) wrong += words[i] != 1000u + kWords - 1 - i;
  std::printf("%d of %d wrong\n", wrong, kWords);
  return wrong != 0;
}
