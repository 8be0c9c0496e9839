// Integer arithmetic. Where a result's low bits depend on low bits alone, the 32-bit op serves 16 bits too.
#include <functional>

#include "ops/families.hpp"
#include "ops/integers.hpp"

namespace shmoo {
namespace {

constexpr IntegerType kS32{32, true};

template <class T>
using Unsigned = std::make_unsigned_t<T>;

// A type that holds any product of two.
template <class T>
using Product = std::conditional_t<sizeof(T) == 8, std::conditional_t<std::is_signed_v<T>, s128, u128>,
                                   std::conditional_t<sizeof(T) == 4, std::conditional_t<std::is_signed_v<T>, s64, u64>,
                                                      std::conditional_t<std::is_signed_v<T>, s32, u32>>>;

template <class T>
SHMOO_INLINE T high_product(T a, T b) {
  return T(Product<T>(a) * Product<T>(b) >> kBitsOf<T>);
}

template <class T>
SHMOO_INLINE Words wide_product(T a, T b) {
  return {u32(a) * u32(b), u32(high_product(a, b))};
}

SHMOO_INLINE Words sum(Words a, Words b) { return {a.low + b.low, a.high + b.high + (a.low > ~b.low)}; }
SHMOO_INLINE Words difference(Words a, Words b) { return {a.low - b.low, a.high - b.high - (a.low < b.low)}; }

SHMOO_INLINE Words product(Words a, Words b) {
  return {a.low * b.low, high_product(a.low, b.low) + a.low * b.high + a.high * b.low};
}

template <class T>
SHMOO_INLINE T negated(T a) {
  return T(Unsigned<T>(0) - Unsigned<T>(a));
}

template <class T>
SHMOO_INLINE bool is_minus_one(T a) {
  return std::is_signed_v<T> && a == T(-1);
}

template <class T, class Function>
SHMOO_INLINE u32 on_halves(u32 a, u32 b, Function function) {
  return u16(function(T(a), T(b))) | u32(function(T(a >> 16), T(b >> 16))) << 16;
}

// As in the hardware, a subtraction adds the complement, so a borrow is a carry that is clear.
template <class T>
SHMOO_INLINE std::pair<T, bool> sum_with_carry(T a, T b, u32 carry) {
  const T partial = a + b, total = partial + (carry & 1);
  return {total, partial < a || total < partial};
}

// The option bits 0 and 1 say whether a and b are signed.
template <int kBits>
SHMOO_INLINE u32 element(Options signs, int operand, u32 word, int index) {
  const u32 sign = signs.ones_if_set(operand) & 1u << (kBits - 1);
  return ((word >> kBits * index & ((1u << kBits) - 1)) ^ sign) - sign;
}

template <int kTerms>
SHMOO_INLINE u32 dot_product(Options signs, u32 a, u32 b, u32 total) {
  for (int i = 0; i < kTerms; ++i) total += element<32 / kTerms>(signs, 0, a, i) * element<8>(signs, 1, b, i);
  return total;
}

template <class T>
SHMOO_COLD void add_integer_type(OpTable& table, const std::string& type) {
  table.lanewise("min." + type, [](T a, T b) { return a < b ? a : b; });
  table.lanewise("max." + type, [](T a, T b) { return a > b ? a : b; });
  // Division by zero is unspecified, and gives what Hopper gives: all ones.
  table.lane_by_lane("div." + type, [](T a, T b) { return T(!b ? T(-1) : is_minus_one(b) ? negated(a) : a / b); });
  table.lane_by_lane("rem." + type, [](T a, T b) { return T(!b ? T(-1) : is_minus_one(b) ? 0 : a % b); });
  table.lane_by_lane("sad." + type,
                     [](T a, T b, T c) { return T(u64(std::max(a, b)) - u64(std::min(a, b)) + u64(c)); });
  if constexpr (std::is_signed_v<T>) table.lanewise("abs." + type, [](T a) { return a < 0 ? negated(a) : a; });

  const auto high = [](T a, T b) { return high_product(a, b); };
  if constexpr (sizeof(T) == 4) table.lanewise("mul.hi." + type, high);
  else table.lane_by_lane("mul.hi." + type, high);

  if constexpr (sizeof(T) == 2) {
    table.lanewise("mul.wide." + type, [](T a, T b) { return u32(a) * u32(b); });
    table.lane_by_lane("min." + type + "x2",
                       [](u32 a, u32 b) { return on_halves<T>(a, b, [](T x, T y) { return std::min(x, y); }); });
    table.lane_by_lane("max." + type + "x2",
                       [](u32 a, u32 b) { return on_halves<T>(a, b, [](T x, T y) { return std::max(x, y); }); });
  } else if constexpr (sizeof(T) == 4) {
    table.lanewise("mul.wide." + type, [](T a, T b) { return wide_product(a, b); });
    table.lanewise("mad.wide." + type, [](T a, T b, Words c) { return sum(wide_product(a, b), c); });
    table.lane_by_lane("mul24." + type, [](Options is_high, T a, T b) {
      return T(s64(shift_left(a, 8) >> 8) * s64(shift_left(b, 8) >> 8) >> (is_high.bits ? 16 : 0));
    });
  }
}

}  // namespace

void add_integer_ops(OpTable& table) {
  table.lanewise("add.b32", [](u32 a, u32 b) { return a + b; });
  table.lanewise("sub.b32", [](u32 a, u32 b) { return a - b; });
  table.lanewise("neg.b32", [](u32 a) { return -a; });
  table.lanewise("mul.lo.b32", [](u32 a, u32 b) { return a * b; });
  table.lanewise("mad.lo.b32", [](u32 a, u32 b, u32 c) { return a * b + c; });
  table.lanewise("add.b64", [](Words a, Words b) { return sum(a, b); });
  table.lanewise("sub.b64", [](Words a, Words b) { return difference(a, b); });
  table.lanewise("neg.b64", [](Words a) { return difference({0, 0}, a); });
  table.lanewise("mul.lo.b64", [](Words a, Words b) { return product(a, b); });
  table.lane_by_lane("add.b16x2", [](u32 a, u32 b) { return on_halves<u16>(a, b, std::plus<>()); });
  table.lane_by_lane("sub.b16x2", [](u32 a, u32 b) { return on_halves<u16>(a, b, std::minus<>()); });
  table.lane_by_lane("add.sat.s32", [](s32 a, s32 b) { return s32(kS32.saturated(s64(a) + b)); });
  table.lane_by_lane("sub.sat.s32", [](s32 a, s32 b) { return s32(kS32.saturated(s64(a) - b)); });

  table.lane_by_lane("addc.b32", [](u32 a, u32 b, u32 carry) { return sum_with_carry(a, b, carry); });
  table.lane_by_lane("subc.b32", [](u32 a, u32 b, u32 carry) { return sum_with_carry(a, ~b, carry); });
  table.lane_by_lane("addc.b64", [](u64 a, u64 b, u32 carry) { return sum_with_carry(a, b, carry); });
  table.lane_by_lane("subc.b64", [](u64 a, u64 b, u32 carry) { return sum_with_carry(a, ~b, carry); });

  table.lanewise("dp4a", [](Options signs, u32 a, u32 b, u32 c) { return dot_product<4>(signs, a, b, c); });
  table.lane_by_lane("dp2a.lo", [](Options signs, u32 a, u32 b, u32 c) { return dot_product<2>(signs, a, b, c); });
  table.lane_by_lane("dp2a.hi",
                     [](Options signs, u32 a, u32 b, u32 c) { return dot_product<2>(signs, a, b >> 16, c); });

  add_integer_type<u16>(table, "u16");
  add_integer_type<s16>(table, "s16");
  add_integer_type<u32>(table, "u32");
  add_integer_type<s32>(table, "s32");
  add_integer_type<u64>(table, "u64");
  add_integer_type<s64>(table, "s64");
}

}  // namespace shmoo
