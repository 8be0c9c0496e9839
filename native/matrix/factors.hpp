// The operands of a product, decoded from their bits.
#pragma once

#include <algorithm>

#include "matrix/tiles.hpp"
#include "ops/floats.hpp"

namespace shmoo {

constexpr int kExponentOfZero = -1000;  // never the largest, even when added to another exponent
constexpr int kSingleBias = 127, kSingleFraction = 23;

// These choose with masks, since a branch would stop vectorisation.
SHMOO_INLINE u32 ones_if_finite(float value) {
  return ones_if((bit_cast<u32>(value) & kSingleInfinity) != kSingleInfinity);
}
SHMOO_INLINE float zero_unless_finite(float value) {
  return bit_cast<float>(bit_cast<u32>(value) & ones_if_finite(value));
}

// Not zero unless the value is a whole number. It may not be zero for one of 2^22 or more.
SHMOO_INLINE u32 fraction_bits(float value) { return bit_cast<u32>(value + 0x1.8p23f - 0x1.8p23f - value) << 1; }

// The exponent as the value's own format stores it: denormals are not normalised.
SHMOO_INLINE int stored_exponent(float value, int least) {
  const int magnitude = bit_cast<u32>(value) & ~kSingleSign;
  return magnitude == 0 ? kExponentOfZero : std::max((magnitude >> kSingleFraction) - kSingleBias, least);
}

// An operand's values and exponents, tiled as its codes are. NaN and infinity count as zero here.
struct Factor {
  std::vector<Strip<float>> values;
  std::vector<Strip<int>> exponents;
  float largest = 0;  // magnitude
  bool is_finite = true, is_moderate = true, is_whole = true;

  const Factor& decode(const Tiles& tiles, bool negates = false);
};

}  // namespace shmoo
