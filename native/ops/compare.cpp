// Comparisons and tests. The options' low byte is the set of outcomes, or of classes, that make a result true.
#include "ops/families.hpp"
#include "ops/floats.hpp"
#include "ops/integers.hpp"

namespace shmoo {
namespace {

constexpr int kFlushes = 8, kHighHalves = 9;  // option bits, for the 16-bit floats

template <class Float>
SHMOO_INLINE u32 compare_floats(Options relation, Float a, Float b) {
  const u32 less = ones_if(a < b), equal = ones_if(a == b), greater = ones_if(a > b);
  return (less & relation.ones_if_set(kLess)) | (equal & relation.ones_if_set(kEqual)) |
         (greater & relation.ones_if_set(kGreater)) | (~(less | equal | greater) & relation.ones_if_set(kUnordered));
}

template <class High>
SHMOO_INLINE u32 compare_words(Options relation, Words a, Words b) {
  const bool by_low = a.high == b.high;
  return holds(relation, (High(a.high) < High(b.high)) | (by_low & (a.low < b.low)), by_low & (a.low == b.low));
}

template <class Half>
SHMOO_INLINE float half_of(Options options, u32 word) {
  const u32 code = word >> (options.ones_if_set(kHighHalves) & 16);
  return Half::widen(code & ~(ones_if(!(code & Half::kExponent)) & options.ones_if_set(kFlushes)));
}

enum Class { kNormalOrZero, kSubnormal, kInfinite, kNan };

template <class Float>
SHMOO_INLINE bool is_in(Options classes, Float a) {
  const Class found = std::isnan(a) ? kNan : std::isinf(a) ? kInfinite : flushed(a) != a ? kSubnormal : kNormalOrZero;
  return classes.bits >> found & 1;
}

template <class T>
SHMOO_COLD void add_integer_comparisons(OpTable& table, const char* name) {
  table.lanewise(name, [](Options relation, T a, T b) { return holds(relation, a < b, a == b); });
}

template <class Half>
SHMOO_COLD void add_half_comparisons(OpTable& table, const char* name) {
  table.lanewise(name, [](Options options, u32 a, u32 b) {
    return compare_floats(options, half_of<Half>(options, a), half_of<Half>(options, b));
  });
}

}  // namespace

void add_compare_ops(OpTable& table) {
  add_integer_comparisons<u16>(table, "setp.u16");
  add_integer_comparisons<s16>(table, "setp.s16");
  // The commonest have an op for each relation, or for its mirror image.
  table.lanewise("setp.eq.b32", [](u32 a, u32 b) { return a == b; });
  table.lanewise("setp.ne.b32", [](u32 a, u32 b) { return a != b; });
  table.lanewise("setp.lt.u32", [](u32 a, u32 b) { return a < b; });
  table.lanewise("setp.lt.s32", [](s32 a, s32 b) { return a < b; });
  table.lanewise("setp.ge.u32", [](u32 a, u32 b) { return a >= b; });
  table.lanewise("setp.ge.s32", [](s32 a, s32 b) { return a >= b; });
  table.lanewise("setp.u64", [](Options relation, Words a, Words b) { return compare_words<u32>(relation, a, b); });
  table.lanewise("setp.s64", [](Options relation, Words a, Words b) { return compare_words<s32>(relation, a, b); });

  add_half_comparisons<F16>(table, "setp.f16");
  add_half_comparisons<Bf16>(table, "setp.bf16");
  table.lanewise("setp.f32", [](Options relation, float a, float b) { return compare_floats(relation, a, b); });
  table.lanewise("setp.ftz.f32",
                 [](Options relation, float a, float b) { return compare_floats(relation, flushed(a), flushed(b)); });
  table.lanewise("setp.f64", [](Options relation, double a, double b) { return compare_floats(relation, a, b); });

  table.lane_by_lane("testp.f32", [](Options classes, float a) { return is_in(classes, a); });
  table.lane_by_lane("testp.f64", [](Options classes, double a) { return is_in(classes, a); });
}

}  // namespace shmoo
