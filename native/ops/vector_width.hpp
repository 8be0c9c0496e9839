// One build serves every CPU: a hot function is compiled for each vector width, and one is picked at run time.
#pragma once

namespace shmoo {

// The bits in a vector of this CPU: 128, 256 or 512. SHMOO_VECTOR_BITS can lower it.
int vector_bits();

// All that the function calls is inlined into each copy, unless it is `noinline` or in another file.
template <auto kFunction>
struct AtEachWidth;

template <class Result, class... Arguments, Result (*kFunction)(Arguments...)>
struct AtEachWidth<kFunction> {
  __attribute__((flatten)) static Result at_128(Arguments... arguments) { return kFunction(arguments...); }
#if defined(__x86_64__)
#define SHMOO_AVX2 "avx2,fma,f16c,bmi,bmi2,lzcnt,popcnt"
  __attribute__((flatten, target(SHMOO_AVX2))) static Result at_256(Arguments... arguments) {
    return kFunction(arguments...);
  }
  __attribute__((flatten, target(SHMOO_AVX2 ",avx512f,avx512vl,avx512bw,avx512dq,avx512cd"))) static Result at_512(
      Arguments... arguments) {
    return kFunction(arguments...);
  }
  static auto pick_up_to_256() { return vector_bits() >= 256 ? at_256 : at_128; }
  static auto pick() { return vector_bits() == 512 ? at_512 : pick_up_to_256(); }
#else
  static auto pick_up_to_256() { return at_128; }
  static auto pick() { return at_128; }
#endif
};

template <auto kFunction>
auto widest() {
  return AtEachWidth<kFunction>::pick();
}

}  // namespace shmoo
