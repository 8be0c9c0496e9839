// The arithmetic of atom and red.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <limits>
#include <type_traits>

namespace shadow {

enum class Operation { kAdd, kMin, kMax, kInc, kDec, kAnd, kOr, kXor, kExch, kCas };
enum class Number { kUnsigned, kSigned, kFloat, kHalf, kBfloat };

struct Update {
  Operation operation;
  Number number;
};

namespace atomics {

template <class T>
T read(const uint8_t* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <class T>
void write(uint8_t* bytes, T value) {
  std::memcpy(bytes, &value, sizeof value);
}

template <class T>
T combine_integers(Operation operation, T old, T operand) {
  using Bits = std::make_unsigned_t<T>;
  switch (operation) {
    case Operation::kAdd: return T(Bits(old) + Bits(operand));
    case Operation::kMin: return old < operand ? old : operand;
    case Operation::kMax: return old > operand ? old : operand;
    case Operation::kInc: return old >= operand ? 0 : old + 1;
    case Operation::kDec: return old == 0 || old > operand ? operand : old - 1;
    case Operation::kAnd: return old & operand;
    case Operation::kOr: return old | operand;
    default: return old ^ operand;
  }
}

// A 16-bit float format. Sums are made in double, which is wide enough to round only once in effect.
struct Format {
  int fraction_bits;
  int bias;

  uint16_t infinity() const { return uint16_t((2 * bias + 1) << fraction_bits); }

  double decode(uint16_t bits) const {
    int magnitude = bits & 0x7FFF, exponent = magnitude >> fraction_bits, one = 1 << fraction_bits;
    double value = std::ldexp(magnitude % one + (exponent ? one : 0), (exponent ? exponent : 1) - bias - fraction_bits);
    if (magnitude >= infinity()) value = magnitude == infinity() ? INFINITY : NAN;
    return bits & 0x8000 ? -value : value;
  }

  uint16_t encode(double value) const {
    if (std::isnan(value)) return 0x7FFF;
    uint16_t sign = std::signbit(value) ? 0x8000 : 0;
    if (std::isinf(value)) return sign | infinity();
    int exponent = value == 0 || std::ilogb(value) < 1 - bias ? 1 - bias : std::ilogb(value);
    long significand = std::lrint(std::ldexp(std::fabs(value), fraction_bits - exponent));
    long bits = (long(exponent + bias - 1) << fraction_bits) + significand;
    return sign | uint16_t(bits < infinity() ? bits : infinity());
  }

  uint16_t combine(Operation operation, uint16_t old, uint16_t operand) const {
    double a = decode(old), b = decode(operand);
    if (operation == Operation::kAdd) return encode(a + b);
    if (a == 0 && b == 0) return operation == Operation::kMin ? old | operand : old & operand;
    return encode(operation == Operation::kMin ? std::fmin(a, b) : std::fmax(a, b));
  }
};

inline float flushed(float value) {
  return std::fabs(value) < std::numeric_limits<float>::min() ? std::copysign(0.0f, value) : value;
}

inline void add_floats(uint8_t* target, const uint8_t* operand, bool flush) {
  float a = read<float>(target), b = read<float>(operand);
  float sum = flush ? flushed(flushed(a) + flushed(b)) : a + b;
  std::isnan(sum) ? write<uint32_t>(target, 0x7FFFFFFF) : write(target, sum);
}

// As recorded: global memory passes a NaN on untouched, the operand's first; shared memory quiets it, the old one first.
inline void add_doubles(uint8_t* target, const uint8_t* operand, bool global) {
  constexpr uint64_t kQuiet = 1ull << 51;
  const uint8_t *first = global ? operand : target, *second = global ? target : operand;
  for (const uint8_t* bytes : {first, second})
    if (std::isnan(read<double>(bytes))) return write(target, read<uint64_t>(bytes) | (global ? 0 : kQuiet));
  write(target, read<double>(target) + read<double>(operand));
}

template <class T>
void update_integer(Operation operation, uint8_t* target, const uint8_t* operand) {
  write(target, combine_integers(operation, read<T>(target), read<T>(operand)));
}

}  // namespace atomics

// Updates `size` bytes. An f32 sum flushes denormals in global memory only.
inline void apply(Update update, int size, uint8_t* target, const uint8_t* operand, const uint8_t* compare,
                  bool global) {
  using namespace atomics;
  Operation operation = update.operation;
  if (operation == Operation::kExch || operation == Operation::kCas) {
    if (operation == Operation::kExch || !std::memcmp(target, compare, size)) std::memcpy(target, operand, size);
  } else if (update.number == Number::kHalf || update.number == Number::kBfloat) {
    Format format = update.number == Number::kHalf ? Format{10, 15} : Format{7, 127};
    for (int i = 0; i < size; i += 2)
      write(target + i, format.combine(operation, read<uint16_t>(target + i), read<uint16_t>(operand + i)));
  } else if (update.number == Number::kFloat) {
    size == 4 ? add_floats(target, operand, global) : add_doubles(target, operand, global);
  } else if (update.number == Number::kSigned) {
    (size == 4 ? update_integer<int32_t> : update_integer<int64_t>)(operation, target, operand);
  } else {
    (size == 4 ? update_integer<uint32_t> : update_integer<uint64_t>)(operation, target, operand);
  }
}

}  // namespace shadow
