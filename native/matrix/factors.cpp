#include "matrix/factors.hpp"

#include "matrix/sums.hpp"
#include "ops/vector_width.hpp"

namespace shmoo {
namespace {

constexpr float kModerate = 0x1p48f;  // within this factor of 1, a product is exact as a float, and so is its scale

constexpr int min_exponent(Element element) {
  switch (element) {
    case Element::kE2m3:
    case Element::kE2m1: return 0;
    case Element::kE3m2: return -2;
    case Element::kE4m3:
    case Element::kUe4m3: return -6;
    case Element::kE5m2:
    case Element::kF16: return -14;
    case Element::kUe8m0: return -127;
    default: return -126;
  }
}

// f16's fields one place down, with a bias that is 8 less and no infinity
SHMOO_INLINE float decode_e4m3(u32 code) {
  return F16::widen((code & 0x80) << 8 | (code & 0x7F) << 7 | (ones_if((code & 0x7F) == 0x7F) & kHalfNan)) * 256;
}

SHMOO_INLINE float decode(Element element, u32 code) {
  switch (element) {
    case Element::kE4m3: return decode_e4m3(code);
    case Element::kUe4m3: return decode_e4m3(code & 0x7F);
    case Element::kE2m3: return F16::widen((code & 0x20) << 10 | (code & 0x1F) << 7) * 0x1p14f;
    case Element::kE2m1: return F16::widen((code & 0x20) << 10 | (code & 0x1C) << 7) * 0x1p14f;
    case Element::kE3m2: return F16::widen((code & 0x20) << 10 | (code & 0x1F) << 8) * 0x1p12f;
    // The top bit of the fraction makes 2^-127 of the least code, and a NaN of the greatest.
    case Element::kUe8m0: return bit_cast<float>(code << kSingleFraction | (ones_if(u8(code + 1) < 2) & 0x400000));
    case Element::kE5m2: return F16::widen(code << 8);
    case Element::kS8: return s8(code);
    case Element::kU8: return u8(code);
    case Element::kF16: return F16::widen(code);
    case Element::kBf16: return Bf16::widen(code);
    case Element::kTf32: return bit_cast<float>(code & 0xFFFFE000);
    default: return bit_cast<float>(code);
  }
}

template <Element kElement>
void decode_as(Factor& factor, const Tiles& tiles, u32 sign) {
  Strip<u32> largest{}, smallest;  // magnitudes; the second less one, so that zeros do not count
  Strip<u32> fractions{};
  SHMOO_ACROSS_TILE(j) smallest[j] = ~0u;
  for (size_t index = 0, end = tiles.strips(); index < end; ++index) {
    const u32* __restrict codes = tiles.codes[index].columns;
    Strip<float> value;
    int* __restrict exponent = factor.exponents[index].columns;
    SHMOO_ACROSS_TILE(j) value[j] = bit_cast<float>(bit_cast<u32>(decode(kElement, codes[j])) ^ sign);
    SHMOO_ACROSS_TILE(j) {
      const u32 magnitude = bit_cast<u32>(value[j]) & ~kSingleSign;
      largest[j] = std::max(u32(largest[j]), magnitude);
      smallest[j] = std::min(u32(smallest[j]), magnitude - 1);
      fractions[j] |= fraction_bits(value[j]);
      value[j] = zero_unless_finite(value[j]);
    }
    SHMOO_ACROSS_TILE(j) exponent[j] = stored_exponent(value[j], min_exponent(kElement));
    factor.values[index] = value;
  }
  const u32 most = *std::max_element(largest.columns, largest.columns + kTileWidth);
  const u32 least = *std::min_element(smallest.columns, smallest.columns + kTileWidth);
  factor.largest = bit_cast<float>(most);
  factor.is_whole = !*std::max_element(fractions.columns, fractions.columns + kTileWidth);
  factor.is_finite = most < kSingleInfinity;
  factor.is_moderate = most <= bit_cast<u32>(kModerate) && least >= bit_cast<u32>(1 / kModerate);
}

void decode_factor(Factor& factor, const Tiles& tiles, u32 sign) {
  switch (tiles.element) {
    case Element::kE4m3: return decode_as<Element::kE4m3>(factor, tiles, sign);
    case Element::kE5m2: return decode_as<Element::kE5m2>(factor, tiles, sign);
    case Element::kE2m3: return decode_as<Element::kE2m3>(factor, tiles, sign);
    case Element::kE3m2: return decode_as<Element::kE3m2>(factor, tiles, sign);
    case Element::kE2m1: return decode_as<Element::kE2m1>(factor, tiles, sign);
    case Element::kUe8m0: return decode_as<Element::kUe8m0>(factor, tiles, sign);
    case Element::kUe4m3: return decode_as<Element::kUe4m3>(factor, tiles, sign);
    case Element::kS8: return decode_as<Element::kS8>(factor, tiles, sign);
    case Element::kU8: return decode_as<Element::kU8>(factor, tiles, sign);
    case Element::kF16: return decode_as<Element::kF16>(factor, tiles, sign);
    case Element::kBf16: return decode_as<Element::kBf16>(factor, tiles, sign);
    default: return decode_as<Element::kTf32>(factor, tiles, sign);
  }
}

}  // namespace

float value_of(Element element, u32 code) { return decode(element, code); }

const Factor& Factor::decode(const Tiles& tiles, bool negates) {
  static const auto decode_at_width = widest<decode_factor>();
  values.resize(std::max(values.size(), tiles.strips()));
  exponents.resize(values.size());
  decode_at_width(*this, tiles, negates ? kSingleSign : 0);
  return *this;
}

}  // namespace shmoo
