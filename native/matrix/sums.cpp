#include "matrix/sums.hpp"

#include <algorithm>
#include <cfenv>
#include <stdexcept>

#include "matrix/factors.hpp"
#include "ops/vector_width.hpp"

#define SHMOO_EACH_TERM(k) _Pragma("GCC unroll 16") for (int k = 0; k < kTerms; ++k)

namespace shmoo {
namespace {

constexpr int kMostKeptBits = 25, kMostKeptBitsOfGroups = 35;
constexpr int kKeptBitsBeforeHopper = 24;  // whose lowest alignment is one higher, as Khattak and Mikaitis found
constexpr int kLargestGroup = 32, kMostGroups = 8;
constexpr int kWholeBits = 22;  // of the numbers that `fraction_bits` is sure of
constexpr int kLowestAlignmentOfGroups = -139;

// The scale factors of both operands. Each covers `span` products, and a line has `count`.
struct Scaling {
  const Factor &down, &across;
  int count, span;
};

// One block of products, for one tile of the sums.
struct Block {
  const Factor &down, &across;
  int depth, first, end;
  int tile;
  const Scaling* scaling = nullptr;
  int top = 0;  // the lines of the sums above this one are done

  size_t down_strip(int line, int k) const { return size_t(line / kTileWidth) * depth + k; }
  size_t across_strip(int k) const { return size_t(tile) * depth + k; }
  size_t down_scales(int line, int k) const { return size_t(line / kTileWidth) * scaling->count + k / scaling->span; }
  size_t across_scales(int k) const { return size_t(tile) * scaling->count + k / scaling->span; }
};

struct HalfSums {
  static constexpr int kMinExponent = -14, kFraction = 10, kLowestAlignment = -21;
  static constexpr bool kTruncates = false;
  static SHMOO_INLINE float widen(u32 code) { return F16::widen(code); }
  static SHMOO_INLINE u32 narrow(float value) { return F16::narrow(value); }
};

struct SingleSums {
  static constexpr int kMinExponent = -126, kFraction = 23, kLowestAlignment = -133;
  static constexpr bool kTruncates = true;
  static SHMOO_INLINE float widen(u32 code) { return bit_cast<float>(code); }
  static SHMOO_INLINE u32 narrow(float value) { return canonical(value); }
};

template <class Real>
SHMOO_INLINE Real scale_for(int exponent) {
  if constexpr (std::is_same_v<Real, double>) return power_of_two(exponent);
  // A larger one is asked for only where every product is zero.
  else return bit_cast<float>(u32(std::min(exponent, kSingleBias) + kSingleBias) << kSingleFraction);
}

// `last_place` is that of a result between 1 and 2.
template <class Sums>
SHMOO_INLINE float rounded(double exact, double last_place) {
  const double binade = bit_cast<double>(bit_cast<u64>(exact) & kDoubleInfinity),
               least = power_of_two(Sums::kMinExponent);
  const double unit = (binade > least ? binade : least) * last_place;
  const double nearest = exact + unit * 0x1.8p52 - unit * 0x1.8p52;  // the sum has no bits below `unit`
  const double excess = Sums::kTruncates && std::fabs(nearest) > std::fabs(exact) ? std::copysign(unit, exact) : 0;
  return float(nearest - excess);
}

// NaN and infinity stay as they are.
template <class Sums>
SHMOO_INLINE u32 updated(float old, float sum) {
  const u32 changes = ones_if_finite(old);
  return Sums::narrow(bit_cast<float>((bit_cast<u32>(sum) & changes) | (bit_cast<u32>(old) & ~changes)));
}

// Each stage is a loop of its own over a few lines, which gives the CPU independent work to overlap.
// Products are formed as `Real`, `kTerms` at a time. Both multiplications are exact, and the conversion truncates.
// With `kScales`, all the products of a sum share one power of two, so the sum is aligned as if divided by that.
template <class Sums, class Real, int kTerms, bool kScales = false>
void add_block(const Block& block, int kept_bits, Strip<u32>* codes, int lines) {
  static_assert(s64(kTerms) << (kMostKeptBits + 2) <= 1ll << 31, "so many aligned products must fit in 32 bits");
  const double last_place = power_of_two(-std::min(kept_bits, Sums::kFraction));
  const int lowest_alignment = Sums::kLowestAlignment + (kept_bits == kKeptBitsBeforeHopper);
  codes += block.top;
  for (int top = block.top; top < lines; top += kTileWidth, codes += kTileWidth) {
    const int count = std::min(kTileWidth, lines - top);
    Strip<float> sums[kTileWidth];
    Strip<int> alignments[kTileWidth], down_shifts, across_shifts;
    if constexpr (kScales) {
      // A NaN's exponent is far out of range, and its sums are replaced later.
      SHMOO_ACROSS_TILE(j) {
        down_shifts[j] = std::max(block.scaling->down.exponents[block.down_scales(top, block.first)][j], -kSingleBias);
        across_shifts[j] = std::max(block.scaling->across.exponents[block.across_scales(block.first)][j], -kSingleBias);
      }
    }
    Strip<double> totals[kTileWidth];
    const auto shift = [&](int i, int j) { return kScales ? down_shifts[i] + across_shifts[j] : 0; };
    for (int i = 0; i < count; ++i) {
      SHMOO_ACROSS_TILE(j) sums[i][j] = Sums::widen(codes[i][j]);
      SHMOO_ACROSS_TILE(j)
      alignments[i][j] = std::max(stored_exponent(sums[i][j], Sums::kMinExponent), lowest_alignment) - shift(i, j);
    }
    for (int first = block.first; first < block.end; first += kTerms) {
      const Strip<int>* down = &block.down.exponents[block.down_strip(top, first)];
      Strip<int> across[kTerms];  // a copy stays in registers
      std::copy_n(&block.across.exponents[block.across_strip(first)], kTerms, across);
      for (int i = 0; i < count; ++i) {
        SHMOO_ACROSS_TILE(j) {
          int largest = alignments[i][j];
          SHMOO_EACH_TERM(k) largest = std::max(largest, down[k][i] + across[k][j]);
          alignments[i][j] = largest;
        }
      }
    }
    for (int i = 0; i < count; ++i) SHMOO_ACROSS_TILE(j)
    totals[i][j] = s32(zero_unless_finite(sums[i][j]) * power_of_two(kept_bits - alignments[i][j] - shift(i, j)));
    for (int first = block.first; first < block.end; first += kTerms) {
      const Strip<float>* down = &block.down.values[block.down_strip(top, first)];
      Strip<float> across[kTerms];
      std::copy_n(&block.across.values[block.across_strip(first)], kTerms, across);
      for (int i = 0; i < count; ++i) {
        SHMOO_ACROSS_TILE(j) {
          const int exponent = kept_bits - alignments[i][j];
          const Real scale = scale_for<Real>(kScales ? std::max(exponent, -kSingleBias) : exponent);
          s32 partial = 0;
          SHMOO_EACH_TERM(k) partial += s32(Real(down[k][i]) * across[k][j] * scale);
          totals[i][j] += partial;
        }
      }
    }
    for (int i = 0; i < count; ++i) {
      SHMOO_ACROSS_TILE(j) {
        const double exact = totals[i][j] * power_of_two(alignments[i][j] + shift(i, j) - kept_bits);
        codes[i][j] = updated<Sums>(sums[i][j], rounded<Sums>(exact, last_place));
      }
    }
  }
}

// Four lines of plain sums, which stay in registers.
SHMOO_INLINE void add_plainly(const float* down, const Strip<float>* across, int depth, Strip<float>* sums) {
  typedef float Half __attribute__((vector_size(sizeof(Strip<float>) / 2), may_alias));
  Half* const kept = reinterpret_cast<Half*>(sums);
  Half totals[8];
  _Pragma("GCC unroll 8") for (int i = 0; i < 8; ++i) totals[i] = kept[i] + 0.0f;  // no sum is -0
  for (int k = 0; k < depth; ++k, down += kTileWidth) {
    const Half* const factors = reinterpret_cast<const Half*>(across + k);
    _Pragma("GCC unroll 8") for (int i = 0; i < 8; ++i) totals[i] += down[i / 2] * factors[i % 2];
  }
  _Pragma("GCC unroll 8") for (int i = 0; i < 8; ++i) kept[i] = totals[i];
}

// Test data is mostly small whole numbers, of which neither alignment nor rounding takes a bit.
// Adds all the blocks at once, for as long as the sums are such too, and within `limit`. Returns the first line left.
template <class Sums>
int add_whole_numbers(const Block& block, float limit, Strip<u32>* codes, int lines) {
  for (int top = 0; top < lines; top += kTileWidth, codes += kTileWidth) {
    const int count = std::min(kTileWidth, lines - top);
    Strip<float> sums[kTileWidth];
    std::fill(sums + count, sums + kTileWidth, Strip<float>{});
    Strip<u32> flaws{};
    for (int i = 0; i < count; ++i) {
      SHMOO_ACROSS_TILE(j) {
        const float sum = sums[i][j] = Sums::widen(codes[i][j]);
        flaws[j] |= fraction_bits(sum) | ones_if(!(std::fabs(sum) < limit));
      }
    }
    u32 any_flaw = 0;
    SHMOO_ACROSS_TILE(j) any_flaw |= flaws[j];
    if (any_flaw) return top;
    for (int i = 0; i < count; i += 4)
      add_plainly(&block.down.values[block.down_strip(top, 0)].columns[i], &block.across.values[block.across_strip(0)],
                  block.depth, sums + i);
    for (int i = 0; i < count; ++i) SHMOO_ACROSS_TILE(j) codes[i][j] = Sums::narrow(sums[i][j]);
  }
  return lines;
}

// A bit for each of `count` strips, set in the columns that are not zero.
SHMOO_INLINE Strip<u32> non_zeros(const Strip<float>* values, int count) {
  Strip<u32> bits{};
  for (int k = 0; k < count; ++k) SHMOO_ACROSS_TILE(j) bits[j] |= u32(values[k][j] != 0) << k;
  return bits;
}

// A group's products are added exactly and then scaled. It is aligned by the exponents of its scales alone.
void add_groups(const Block& block, const Summation& summation, Strip<u32>* codes, int lines) {
  const int size = summation.group, groups = (block.end - block.first) / size, kept_bits = summation.kept_bits;
  const Scaling& scaling = *block.scaling;
  Strip<u32> down_used[kMostGroups], across_used[kMostGroups];
  for (int group = 0; group < groups; ++group)
    across_used[group] = non_zeros(&block.across.values[block.across_strip(block.first + group * size)], size);
  for (int line = 0; line < lines; ++line) {
    const int i = line % kTileWidth;
    Strip<float> sums;
    Strip<int> alignment;
    Strip<double> terms[kMostGroups], total;
    SHMOO_ACROSS_TILE(j) sums[j] = bit_cast<float>(codes[line][j]);
    SHMOO_ACROSS_TILE(j)
    alignment[j] = std::max(stored_exponent(sums[j], SingleSums::kMinExponent), kLowestAlignmentOfGroups);
    for (int group = 0, first = block.first; group < groups; ++group, first += size) {
      const Strip<float>* down = &block.down.values[block.down_strip(line, first)];
      const Strip<float>* across = &block.across.values[block.across_strip(first)];
      if (i == 0) down_used[group] = non_zeros(down, size);
      Strip<float> dot{};
      for (int k = 0; k < size; k += 4) {
        SHMOO_ACROSS_TILE(j)
        dot[j] += (down[k][i] * across[k][j] + down[k + 1][i] * across[k + 1][j]) +
                  (down[k + 2][i] * across[k + 2][j] + down[k + 3][i] * across[k + 3][j]);
      }
      const size_t down_at = block.down_scales(line, first), across_at = block.across_scales(first);
      const double down_scale = scaling.down.values[down_at][i];
      const int down_exponent = scaling.down.exponents[down_at][i];
      const Strip<float> across_scale = scaling.across.values[across_at];
      const Strip<int> across_exponent = scaling.across.exponents[across_at];
      SHMOO_ACROSS_TILE(j) {
        const int unless_empty = ones_if((down_used[group][i] & across_used[group][j]) == 0) & kExponentOfZero;
        alignment[j] = std::max(int(alignment[j]), down_exponent + across_exponent[j] + unless_empty);
      }
      SHMOO_ACROSS_TILE(j) terms[group][j] = down_scale * across_scale[j] * dot[j];
    }
    SHMOO_ACROSS_TILE(j) total[j] = std::trunc(zero_unless_finite(sums[j]) * power_of_two(kept_bits - alignment[j]));
    for (int group = 0; group < groups; ++group)
      SHMOO_ACROSS_TILE(j) total[j] += std::trunc(terms[group][j] * power_of_two(kept_bits - alignment[j]));
    SHMOO_ACROSS_TILE(j) {
      const double exact = total[j] * power_of_two(alignment[j] - kept_bits);
      codes[line][j] = updated<SingleSums>(sums[j], rounded<SingleSums>(exact, power_of_two(-kSingleFraction)));
    }
  }
}

// A scale that is a NaN makes one of every sum that it enters.
void spread_nans(const Tiles& down_scales, const Tiles& across_scales, Tiles& sums) {
  const auto has_nan = [](const Tiles& scales, int column) {
    const Strip<u32>* strips = &scales.codes[size_t(column / kTileWidth) * scales.lines];
    return std::any_of(strips, strips + scales.lines, [&](const Strip<u32>& strip) {
      return std::isnan(value_of(scales.element, strip[column % kTileWidth]));
    });
  };
  std::vector<bool> spoiled_lines;
  for (int i = 0; i < sums.lines; ++i) spoiled_lines.push_back(has_nan(down_scales, i));
  for (int j = 0; j < sums.width; ++j) {
    const bool is_spoiled = has_nan(across_scales, j);
    Strip<u32>* const codes = &sums.codes[size_t(j / kTileWidth) * sums.lines];
    for (int i = 0; i < sums.lines; ++i)
      if (is_spoiled || spoiled_lines[i]) codes[i][j % kTileWidth] = SingleSums::narrow(NAN);
  }
}

// Where a block has a NaN or an infinity among its terms, those alone make the sum.
template <class Sums>
void add_non_finite(const Block& block, const Tiles& down, const Tiles& across, float sign, Strip<u32>* codes,
                    int lines) {
  for (int i = 0; i < lines; ++i) {
    for (int j = 0; j < kTileWidth; ++j) {
      float special = 0;
      for (int k = block.first; k < block.end; ++k) {
        const float a = value_of(down.element, down.codes[block.down_strip(i, k)][i % kTileWidth]);
        const float b = value_of(across.element, across.codes[block.across_strip(k)][j]);
        if (!std::isfinite(a) || !std::isfinite(b)) special += sign * a * b;
      }
      if (special != 0) codes[i][j] = Sums::narrow(special + Sums::widen(codes[i][j]));
    }
  }
}

template <class Sums>
void add_float_products(const Summation& summation, const Tiles& down, const Tiles& across, Block block, Tiles& sums) {
  static const auto by_16 = widest<add_block<Sums, float, 16>>(), by_4 = widest<add_block<Sums, float, 4>>();
  static const auto in_general = widest<add_block<Sums, double, 1>>();
  static const auto as_whole = widest<add_whole_numbers<Sums>>();
  const bool is_moderate = block.down.is_moderate && block.across.is_moderate;
  Strip<u32>* const codes = &sums.codes[size_t(block.tile) * sums.lines];
  const float exact_below = power_of_two(std::min({summation.kept_bits + 1, Sums::kFraction + 1, kWholeBits}));
  const float room = exact_below - block.down.largest * block.across.largest * block.depth;
  if (block.down.is_whole && block.across.is_whole && room > 0) block.top = as_whole(block, room, codes, sums.lines);
  for (block.first = 0; block.top < sums.lines && block.first < block.depth; block.first = block.end) {
    block.end = block.first + std::min(summation.block, block.depth - block.first);
    if (!block.down.is_finite || !block.across.is_finite)
      add_non_finite<Sums>(block, down, across, summation.negates ? -1 : 1, codes, sums.lines);
    const int terms = block.end - block.first;
    const auto add = !is_moderate || terms % 4 ? in_general : terms % 16 ? by_4 : by_16;
    add(block, summation.kept_bits, codes, sums.lines);
  }
}

void add_integers(const Block& block, bool saturates, Strip<u32>* codes, int lines) {
  for (int i = 0; i < lines; ++i) {
    Strip<u32> products{};
    for (int k = block.first; k < block.end; ++k) {
      const float a = block.down.values[block.down_strip(i, k)][i % kTileWidth];
      SHMOO_ACROSS_TILE(j) products[j] += s32(a * block.across.values[block.across_strip(k)][j]);
    }
    SHMOO_ACROSS_TILE(j) {
      const s64 total = s64(s32(codes[i][j])) + s32(products[j]);
      codes[i][j] = saturates ? std::clamp<s64>(total, INT32_MIN, INT32_MAX) : total;
    }
  }
}

void check_extents(const Tiles& down, const Tiles& across, const Tiles& sums) {
  if (down.lines != across.lines || down.width != sums.lines || across.width != sums.width)
    throw std::invalid_argument("expected A as (M, K), B as (N, K) and C as (M, N)");
}

thread_local std::array<Factor, 4> factors;  // kept, to spare each product its allocations

// Of several NaN operands the GPU hands on B's, else C's, else A's.
double gpu_fma(double a, double b, double c) { return with_payload(std::fma(a, b, c), a, c, b); }

}  // namespace

Summation::Summation(int block, int kept_bits, bool negates, bool saturates, int group)
    : block(block), kept_bits(kept_bits), negates(negates), saturates(saturates), group(group) {
  if (block < 1 || kept_bits < 0 || kept_bits > (group == 1 ? kMostKeptBits : kMostKeptBitsOfGroups))
    throw std::invalid_argument("a block holds at least one product and keeps at most 25 bits, or 35 of groups");
  if (group != 1 && (group < 4 || group > kLargestGroup || group % 4 || block % group || block / group > kMostGroups))
    throw std::invalid_argument("a block holds up to 8 whole groups, of 4, 8 and so on to 32 products");
}

void add_products(const Summation& summation, const Tiles& down, const Tiles& across, Tiles& sums) {
  check_extents(down, across, sums);
  if (summation.group != 1) throw std::invalid_argument("only scaled products are added in groups");
  if (!sums.strips() || !down.lines) return;
  static const auto add_integers_at_width = widest<add_integers>();
  const bool negates = summation.negates && sums.element != Element::kS32;
  Block block{factors[0].decode(down, negates), factors[1].decode(across), down.lines, 0, down.lines, 0};
  for (; block.tile < sums.tiles(); ++block.tile) {
    if (sums.element == Element::kS32)
      add_integers_at_width(block, summation.saturates, &sums.codes[size_t(block.tile) * sums.lines], sums.lines);
    else if (sums.element == Element::kF16) add_float_products<HalfSums>(summation, down, across, block, sums);
    else add_float_products<SingleSums>(summation, down, across, block, sums);
  }
}

void add_scaled_products(const Summation& summation, const Tiles& down, const Tiles& across, const Tiles& down_scales,
                         const Tiles& across_scales, Tiles& sums) {
  check_extents(down, across, sums);
  check_extents(down_scales, across_scales, sums);
  const int depth = down.lines, count = down_scales.lines;
  const bool has_groups = summation.group != 1;
  const bool is_whole = count && depth && depth % count == 0 && depth % summation.block == 0;
  if (!is_whole || depth / count % (has_groups ? summation.group : summation.block) || summation.block % 16)
    throw std::invalid_argument("a scale covers whole groups of products, or whole blocks of 16, 32 and so on");
  if (sums.element != Element::kF32 || (!has_groups && down_scales.element != Element::kUe8m0))
    throw std::invalid_argument("scaled sums are f32, and only groups take scales other than powers of two");
  static const auto by_groups = widest<add_groups>();
  static const auto by_products = widest<add_block<SingleSums, float, 16, true>>();
  const Scaling scaling{factors[2].decode(down_scales), factors[3].decode(across_scales), count, depth / count};
  Block block{factors[0].decode(down, summation.negates), factors[1].decode(across), depth, 0, 0, 0, &scaling};
  for (; block.tile < sums.tiles(); ++block.tile) {
    Strip<u32>* const codes = &sums.codes[size_t(block.tile) * sums.lines];
    for (block.first = 0; block.first < depth; block.first = block.end) {
      block.end = block.first + summation.block;
      if (!block.down.is_finite || !block.across.is_finite)
        add_non_finite<SingleSums>(block, down, across, summation.negates ? -1 : 1, codes, sums.lines);
      if (has_groups) by_groups(block, summation, codes, sums.lines);
      else by_products(block, summation.kept_bits, codes, sums.lines);
    }
  }
  if (!scaling.down.is_finite || !scaling.across.is_finite) spread_nans(down_scales, across_scales, sums);
}

void add_double_products(Rounding rounding, int m, int n, int depth, const double* a, const double* b, double* sums) {
  constexpr int kModes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  const int previous_mode = std::fegetround();
  std::fesetround(kModes[int(rounding) % 4]);
  for (int i = 0; i < m; ++i) {
    for (int j = 0; j < n; ++j) {
      volatile double sum = sums[i * n + j];  // volatile keeps the arithmetic between the two mode changes
      for (int k = 0; k < depth; ++k) sum = gpu_fma(a[i * depth + k], b[j * depth + k], sum);
      sums[i * n + j] = sum;
    }
  }
  std::fesetround(previous_mode);
}

}  // namespace shmoo
