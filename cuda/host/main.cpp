// The main() of every stand-alone diagnostic.
#include <cstdio>
#include <cstring>

#include "harness.h"

namespace {

enum ExitStatus { kRight = 0, kWrong = 1, kUsage = 2, kNoDevice = 77 };  // ctest takes 77 as a skip

constexpr char kHelp[] =
    "usage: %s [NAME=VALUE...] [--dump FILE]\n"
    "Runs the diagnostic and compares what it got with what it wants; --dump writes the arrays instead.\n"
    "Exit status: 0 right; 1 wrong, hang or crash; 2 bad usage; 77 no GPU that can run it.\n";

template <class T>
double load(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

bool same_element(const shmoo::Array& got, const shmoo::Array& want, size_t index) {
  const char *left = &got.bytes[index * got.item_size], *right = &want.bytes[index * got.item_size];
  if (std::memcmp(left, right, got.item_size) == 0) return true;
  if (got.kind != 'f') return false;
  // Zeros of opposite sign are equal, as they are in NumPy.
  return got.item_size == sizeof(float) ? load<float>(left) == load<float>(right)
                                        : load<double>(left) == load<double>(right);
}

bool compare(const std::string& name, const shmoo::Array& got, const shmoo::Array& want) {
  if (got.shape != want.shape || got.item_size != want.item_size) {
    std::printf("%s: got and want differ in shape\n", name.c_str());
    return false;
  }
  const size_t count = got.bytes.size() / got.item_size;
  size_t wrong = 0, first = 0;
  for (size_t i = 0; i < count; ++i)
    if (!same_element(got, want, i) && wrong++ == 0) first = i;
  std::printf("%s: %zu of %zu wrong", name.c_str(), wrong, count);
  if (wrong) std::printf(", the first at index %zu", first);
  std::printf("\n");
  return count > 0 && wrong == 0;
}

ExitStatus judge(const shmoo::Result& result) {
  int pairs = 0;
  bool right = true;
  for (const shmoo::Array& got : result.arrays()) {
    const std::string name = got.name.substr(0, got.name.rfind('.'));
    if (got.name != name + ".got") continue;
    for (const shmoo::Array& want : result.arrays()) {
      if (want.name != name + ".want") continue;
      ++pairs;
      right &= compare(name, got, want);
    }
  }
  if (pairs == 0) {
    std::fprintf(stderr, "error: the diagnostic returned nothing to compare\n");
    return kUsage;
  }
  std::puts(right ? "pass" : "fail");
  return right ? kRight : kWrong;
}

ExitStatus dump(const shmoo::Report& report, const char* path) {
  const std::string bytes = shmoo::serialize(report);
  std::FILE* file = std::fopen(path, "wb");
  if (file && std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size() && std::fclose(file) == 0) return kRight;
  std::perror(path);
  return kUsage;
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::string> words;
  const char* dump_path = nullptr;
  for (int i = 1; i < argc; ++i) {
    const std::string word = argv[i];
    if (word == "--dump" && i + 1 < argc) {
      dump_path = argv[++i];
    } else if (word.find('=') != std::string::npos) {
      words.push_back(word);
    } else {
      std::fprintf(word == "--help" ? stdout : stderr, kHelp, argv[0]);
      return word == "--help" ? kRight : kUsage;
    }
  }
  if (shmoo::variants().empty()) {
    std::fprintf(stderr, "error: the source lacks SHMOO_DIAGNOSTIC(function)\n");
    return kUsage;
  }

  const shmoo::Params params(words);
  const shmoo::Report report = shmoo::run_variant(shmoo::variants().front(), params);
  if (dump_path) return dump(report, dump_path);
  if (report.status != "done") {
    std::fprintf(stderr, "%s: %s\n", report.status.c_str(), report.message.c_str());
    if (report.status == "absent") return kNoDevice;
    return report.status == "usage" || report.status == "error" ? kUsage : kWrong;
  }
  if (!params.unused().empty()) {
    std::fprintf(stderr, "error: unknown parameter:%s\n", params.unused().c_str());
    return kUsage;
  }
  return judge(report.result);
}
