// What the benchmark programs share. Each takes its size as its argument, checks its values, and prints
// `NAME: SECONDS` for its launches and for the plain C++ that does the same work.
#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

inline void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "%s\n", what);
  std::exit(1);
}

inline void require_success(cudaError_t status) { require(status == cudaSuccess, cudaGetErrorString(status)); }

inline int size_from(int argc, char** argv, int usual) { return argc > 1 ? std::atoi(argv[1]) : usual; }

template <typename Work>
void measure(const char* name, Work work) {
  const auto started = std::chrono::steady_clock::now();
  work();
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - started;
  std::printf("%s: %.6f\n", name, taken.count());
}

template <typename Work>
void measure_launches(Work work, const char* name = "launches") {
  measure(name, [&] {
    work();
    require_success(cudaGetLastError());
    require_success(cudaDeviceSynchronize());
  });
}

// The first launch of a kernel also parses and decodes it.
template <typename Work>
void measure_twice(Work work) {
  measure_launches(work);
  measure_launches(work, "again");
}

// Whole numbers from `least`, so that sums are exact in any order.
template <typename T>
std::vector<T> random_values(size_t count, int least, int range) {
  static unsigned state = 1;
  std::vector<T> values(count);
  for (T& value : values) {
    state = state * 1664525u + 1013904223u;
    value = T(least + int(uint64_t{state} * range >> 32));
  }
  return values;
}

template <typename T>
T* to_device(const std::vector<T>& values) {
  T* device;
  require_success(cudaMalloc(&device, values.size() * sizeof(T)));
  require_success(cudaMemcpy(device, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return device;
}

template <typename T>
std::vector<T> to_host(const T* device, size_t count) {
  std::vector<T> values(count);
  require_success(cudaMemcpy(values.data(), device, count * sizeof(T), cudaMemcpyDeviceToHost));
  return values;
}
