// One program holds many cases; its argument names the one to run. A case returns its count of wrong values.
#pragma once
#include <cstdio>
#include <cstring>
#include <map>
#include <string>
#include <vector>

inline std::map<std::string, int (*)()>& cases() {
  static std::map<std::string, int (*)()> all;
  return all;
}

#define CASE(name)                                          \
  static int case_##name();                                 \
  static auto added_##name = cases()[#name] = case_##name;  \
  static int case_##name()

template <class T>
T* unwritten(size_t count) {
  T* device;
  cudaMalloc(&device, count * sizeof(T));
  return device;
}

template <class T, class Make>
T* filled(size_t count, Make make) {
  std::vector<T> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = make(int(i));
  T* device = unwritten<T>(count);
  cudaMemcpy(device, values.data(), count * sizeof(T), cudaMemcpyHostToDevice);
  return device;
}

template <class T = int>
T* zeros(size_t count) { return filled<T>(count, [](int) { return T(); }); }

template <class T = int>
T* counting(size_t count) { return filled<T>(count, [](int i) { return T(i); }); }

template <class T, class Want>
int wrong(const T* device, size_t count, Want want) {
  std::vector<T> got(count);
  if (cudaMemcpy(got.data(), device, count * sizeof(T), cudaMemcpyDeviceToHost)) return int(count);
  int bad = 0;
  for (size_t i = 0; i < count; ++i)
    if (!(got[i] == T(want(int(i)))) && !bad++) printf("first wrong value at %zu\n", i);
  return bad;
}

inline __device__ unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

int main(int argc, char** argv) {
  int failures = 0;
  for (auto& [name, run] : cases()) {
    if (argc > 1 && name != argv[1]) continue;
    int bad = run();
    cudaError_t error = cudaDeviceSynchronize();
    printf("%s: %d wrong, error %d\n", name.c_str(), bad, int(error));
    failures += bad || error;
  }
  return failures != 0;
}
