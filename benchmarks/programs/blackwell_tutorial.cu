// The GEMM of CUTLASS's 02_mma_tma_sm100.cu, timed apart from its own main's set-up and reference.
#define main tutorial_main
#include <blackwell/02_mma_tma_sm100.cu>
#undef main

#include "measure.cuh"

int main(int argc, char** argv) {
  using Half = cutlass::half_t;
  const int n = size_from(argc, argv, 1024);
  std::vector<Half> a = random_values<Half>(n * n, -2, 5), b = random_values<Half>(n * n, -2, 5);
  Half *device_a = to_device(a), *device_b = to_device(b);
  float *device_c = to_device(std::vector<float>(n * n)), *device_d = to_device(std::vector<float>(n * n));
  const auto rows = make_layout(make_shape(n, n), make_stride(n, Int<1>{}));
  measure_twice([&] {
    gemm_host_f16xf16_f32_f32_tnt(device_a, rows, device_b, rows, device_c, rows, device_d, rows, 1.0f, 0.0f);
  });
  const std::vector<float> d = to_host(device_d, n * n);
  for (int i = 0; i < n * n; i += 61) {  // a sample that meets every row and column
    float sum = 0;
    for (int k = 0; k < n; ++k) sum += float(a[i / n * n + k]) * float(b[i % n * n + k]);
    require(d[i] == sum, "the values are wrong");
  }
}
