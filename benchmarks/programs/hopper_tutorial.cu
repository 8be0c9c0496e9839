// The GEMM of CUTLASS's wgmma_tma_sm90.cu, whose own main launches it 101 times and checks nothing.
#define main tutorial_main
#include <hopper/wgmma_tma_sm90.cu>
#undef main

#include "measure.cuh"

int main(int argc, char** argv) {
  using Half = cute::half_t;
  const int n = size_from(argc, argv, 1024);
  std::vector<Half> a = random_values<Half>(n * n, -1, 3), b = random_values<Half>(n * n, -1, 3);
  Half *device_a = to_device(a), *device_b = to_device(b), *device_c = to_device(std::vector<Half>(n * n));
  measure_twice([&] { gemm('N', 'T', n, n, n, Half(1.0f), device_a, n, device_b, n, Half(0.0f), device_c, n); });
  const std::vector<Half> c = to_host(device_c, n * n);
  for (int i = 0; i < n * n; i += 61) {  // a sample that meets every row and column; all three are column-major
    float sum = 0;
    for (int k = 0; k < n; ++k) sum += float(a[k * n + i % n]) * float(b[k * n + i / n]);
    require(float(c[i]) == sum, "the values are wrong");
  }
}
