// Runs registered diagnostics. Shared by the stand-alone main() and the Python module.
#pragma once

#include <shmoo/diagnostic.cuh>

namespace shmoo {

struct Variant {
  const char* name;
  Function function;
};

struct Report {
  std::string status = "done";  // or hang, crash, rejected, absent, usage, error
  std::string message;
  Result result;
};

const std::vector<Variant>& variants();
Report run_variant(const Variant& variant, const Params& params);

// The line "STATUS MESSAGE"; then for each array the line "NAME DTYPE SIZES..." and its bytes.
std::string serialize(const Report& report);

}  // namespace shmoo
