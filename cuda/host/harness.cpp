#include "harness.h"

#include <algorithm>
#include <charconv>
#include <exception>

namespace shmoo {
namespace {

constexpr uint64_t kWaitLimitNs = 1'000'000'000;

// Allocated on first use and reused: pinning memory costs more than most diagnostics do.
WaitReport* wait_report = nullptr;

std::vector<Variant>& registry() {
  static std::vector<Variant> registered;
  return registered;
}

const char* status_of(cudaError_t error) {
  switch (error) {
    case cudaErrorNoDevice:
    case cudaErrorInsufficientDriver:
    case cudaErrorNoKernelImageForDevice:
      return "absent";
    case cudaErrorInvalidValue:
    case cudaErrorInvalidConfiguration:
    case cudaErrorLaunchOutOfResources:
      return "rejected";
    case cudaErrorLaunchTimeout:
      return "hang";
    case cudaErrorIllegalAddress:
    case cudaErrorAssert:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalInstruction:
    case cudaErrorMisalignedAddress:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
    case cudaErrorTensorMemoryLeak:
      return "crash";
    default:
      return "error";
  }
}

std::string describe(const WaitReport& wait) {
  using std::to_string;
  return "timed out: block " + to_string(wait.block) + ", warp " + to_string(wait.thread / 32) + ", thread " +
         to_string(wait.thread) + " waited on '" + wait.name + "' at shared address " + to_string(wait.address) +
         " for phase " + to_string(wait.phase) + " (parity " + to_string(wait.phase & 1) + ")";
}

}  // namespace

void check(cudaError_t error, const char* what) {
  if (error == cudaSuccess) return;
  if (wait_report && wait_report->written) throw Stop{"hang", describe(*wait_report)};
  cudaGetLastError();  // or the next case would inherit it
  throw Stop{status_of(error),
             std::string(what) + " gave CUDA error " + std::to_string(error) + ": " + cudaGetErrorString(error)};
}

void synchronize() {
  check(cudaGetLastError(), "the launch");
  check(cudaDeviceSynchronize(), "the kernel");
}

Watchdog watchdog() {
  if (!wait_report) {
    check(cudaHostAlloc(&wait_report, sizeof(WaitReport), cudaHostAllocMapped), "cudaHostAlloc");
    *wait_report = {};
  }
  return {wait_report, kWaitLimitNs};
}

Params::Params(std::vector<std::string> words) : words_(std::move(words)), used_(words_.size()) {}

std::string Params::text(const char* name, const char* fallback) const {
  const std::string prefix = std::string(name) + "=";
  std::string value = fallback;
  for (size_t i = 0; i < words_.size(); ++i) {
    if (words_[i].compare(0, prefix.size(), prefix) != 0) continue;
    used_[i] = true;
    value = words_[i].substr(prefix.size());
  }
  return value;
}

long long Params::integer(const char* name, long long fallback) const {
  const std::string value = text(name, std::to_string(fallback).c_str());
  long long number = 0;
  const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
  if (error != std::errc() || *end) throw Stop{"usage", std::string(name) + " must be an integer, not '" + value + "'"};
  return number;
}

int Params::choice(const char* name, std::initializer_list<const char*> options) const {
  const std::string value = text(name, *options.begin());
  const auto found = std::find(options.begin(), options.end(), value);
  if (found != options.end()) return static_cast<int>(found - options.begin());
  std::string message = std::string(name) + " cannot be '" + value + "'; valid:";
  for (const char* option : options) message += std::string(" ") + option;
  throw Stop{"usage", message};
}

std::string Params::unused() const {
  std::string listed;
  for (size_t i = 0; i < words_.size(); ++i)
    if (!used_[i]) listed += " " + words_[i];
  return listed;
}

void Result::append(const std::string& name, char kind, size_t item_size, const void* data, size_t count, Shape shape) {
  if (name.empty() || name.find_first_of(" \t\n") != std::string::npos)
    throw Stop{"usage", "an array's name must be one word, not '" + name + "'"};
  const std::vector<size_t> sizes = shape.size() ? std::vector<size_t>(shape) : std::vector<size_t>{count};
  size_t elements = 1;
  for (size_t size : sizes) elements *= size;
  if (elements != count)
    throw Stop{"usage", name + " has " + std::to_string(count) + " elements, its shape " + std::to_string(elements)};
  arrays_.push_back({name, kind, item_size, sizes, std::string(static_cast<const char*>(data), count * item_size)});
}

bool register_variant(const char* name, Function function) {
  registry().push_back({name, function});
  return true;
}

const std::vector<Variant>& variants() { return registry(); }

Report run_variant(const Variant& variant, const Params& params) {
  try {
    return {"done", "", variant.function(params)};
  } catch (const Stop& stop) {
    return {stop.status, stop.message, {}};
  } catch (const std::exception& exception) {
    return {"error", exception.what(), {}};
  }
}

std::string serialize(const Report& report) {
  std::string out = report.status + " " + report.message;
  std::replace(out.begin(), out.end(), '\n', ' ');
  out += "\n";
  for (const Array& array : report.result.arrays()) {
    out += array.name + " " + array.kind + std::to_string(array.item_size);
    for (size_t size : array.shape) out += " " + std::to_string(size);
    out += "\n" + array.bytes;
  }
  return out;
}

}  // namespace shmoo
