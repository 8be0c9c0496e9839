// The problem that the two wgmma pipelines solve: D = A B^T in bf16, one 64 x 16 tile of D at a time.
#pragma once

#include <cstring>

#include "hopper.cuh"

constexpr int kStages = 2, kTiles = 2, kStepsPerTile = 3;
constexpr int kM = 64 * kTiles, kN = 16, kK = 64 * kStepsPerTile;

struct alignas(1024) Stage {
  uint16_t a[64][64], b[kN][64];
};

inline std::vector<uint16_t> to_bf16(const std::vector<int>& values) {
  std::vector<uint16_t> halves;
  for (float value : values) {
    uint32_t bits;
    std::memcpy(&bits, &value, sizeof bits);
    halves.push_back(bits >> 16);
  }
  return halves;
}

// Calls launch(a, b, d) on fresh operands and checks d.
template <class Launch>
int check_gemm(Launch launch) {
  const auto a = small_integers(kM * kK), b = small_integers(kN * kK);
  std::vector<float> want(kM * kN);
  for (int m = 0; m < kM; ++m)
    for (int n = 0; n < kN; ++n)
      for (int k = 0; k < kK; ++k) want[m * kN + n] += a[m * kK + k] * b[n * kK + k];
  Buffer device_a(to_bf16(a)), device_b(to_bf16(b));
  Buffer device_d(std::vector<float>(want.size(), 0.5f));
  launch(device_a.data(), device_b.data(), device_d.data());
  finish_launch();
  return report(device_d.download(), want);
}
