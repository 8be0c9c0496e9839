// The host side of a diagnostic: its parameters, its device arrays and the named arrays that it returns.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <initializer_list>
#include <string>
#include <type_traits>
#include <vector>

#include "watchdog.cuh"

// The build names a namespace for each variant, so that all of them link into one module.
#ifndef SHMOO_VARIANT
#define SHMOO_VARIANT diagnostic
#endif

#define SHMOO_QUOTE_TOKEN(token) #token
#define SHMOO_QUOTE(macro) SHMOO_QUOTE_TOKEN(macro)
#define SHMOO_DIAGNOSTIC(function) \
  static const bool shmoo_registered = shmoo::register_variant(SHMOO_QUOTE(SHMOO_VARIANT), SHMOO_VARIANT::function);

namespace shmoo {

// Ends a diagnostic early. `status` is the word that Python maps to an outcome.
struct Stop {
  const char* status;
  std::string message;
};

// Throws Stop unless `error` is cudaSuccess.
void check(cudaError_t error, const char* what = "a CUDA call");

// Waits for the launches so far, and checks them.
void synchronize();

// What a kernel needs for bounded waits. Pass it as an argument.
Watchdog watchdog();

// Run-time axes, as NAME=VALUE words. An absent one takes its default.
class Params {
 public:
  explicit Params(std::vector<std::string> words);
  std::string text(const char* name, const char* fallback) const;
  long long integer(const char* name, long long fallback) const;
  // The index of the value among `options`; the first is the default.
  int choice(const char* name, std::initializer_list<const char*> options) const;
  // The words that nothing has asked for: misspellings, on a command line.
  std::string unused() const;

 private:
  std::vector<std::string> words_;
  mutable std::vector<char> used_;
};

struct Array {
  std::string name;
  char kind;  // as in NumPy: 'f', 'i' or 'u'
  size_t item_size;
  std::vector<size_t> shape;
  std::string bytes;
};

class Result {
 public:
  using Shape = std::initializer_list<size_t>;

  template <class T>
  void add(const std::string& name, const std::vector<T>& values, Shape shape = {}) {
    static_assert(std::is_arithmetic_v<T>, "return f16 and bf16 as float, or as their bits");
    const char kind = std::is_floating_point_v<T> ? 'f' : std::is_signed_v<T> ? 'i' : 'u';
    append(name, kind, sizeof(T), values.data(), values.size(), shape);
  }

  // Adds NAME.got and NAME.want, which must be equal for the diagnostic to pass.
  template <class T>
  void compare(const std::string& name, const std::vector<T>& got, const std::vector<T>& want, Shape shape = {}) {
    add(name + ".got", got, shape);
    add(name + ".want", want, shape);
  }

  const std::vector<Array>& arrays() const { return arrays_; }

 private:
  void append(const std::string& name, char kind, size_t item_size, const void* data, size_t count, Shape shape);
  std::vector<Array> arrays_;
};

constexpr int kPoisonByte = 0xFF;  // a NaN in every floating-point type

template <class T>
class DeviceArray {
 public:
  // Poisoned, so that an element that is never written cannot pass for a result.
  explicit DeviceArray(size_t count) : count_(count) {
    check(cudaMalloc(&data_, bytes()), "cudaMalloc");
    check(cudaMemset(data_, kPoisonByte, bytes()), "cudaMemset");
  }
  explicit DeviceArray(const std::vector<T>& values) : DeviceArray(values.size()) {
    check(cudaMemcpy(data_, values.data(), bytes(), cudaMemcpyHostToDevice), "cudaMemcpy");
  }
  DeviceArray(const DeviceArray&) = delete;
  DeviceArray& operator=(const DeviceArray&) = delete;
  ~DeviceArray() { cudaFree(data_); }

  T* data() const { return data_; }
  size_t size() const { return count_; }
  size_t bytes() const { return count_ * sizeof(T); }

  std::vector<T> download() const {
    std::vector<T> values(count_);
    check(cudaMemcpy(values.data(), data_, bytes(), cudaMemcpyDeviceToHost), "cudaMemcpy");
    return values;
  }

 private:
  T* data_ = nullptr;
  size_t count_;
};

using Function = Result (*)(const Params&);
bool register_variant(const char* name, Function function);

}  // namespace shmoo
