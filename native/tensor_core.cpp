// The sums of NVIDIA's tensor cores, bit for bit.
//
// A block of products is added to the accumulator in one step. Products are exact and are not normalised. Every
// term is aligned to the largest exponent among them and truncated, the terms are added as integers, and the sum
// is rounded once. The inner loops run along a row of the result, so that the compiler vectorises them.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

#if defined(__x86_64__) && defined(__GLIBC__)
#define VECTORISED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define VECTORISED
#endif

namespace py = pybind11;

namespace {

template <class T>
using Matrix = py::array_t<T, py::array::c_style | py::array::forcecast>;

constexpr int kExponentOfZero = -1000;  // never the largest, even when added to another exponent
constexpr int kTermsPerInt32 = 8;       // an aligned product is under 2^(kMaxKeptBits + 2)
constexpr int kMaxKeptBits = 25;
constexpr int32_t kInfinity = 0x7f800000;

struct Rules {
  int block;               // products added in one step
  int kept_bits;           // fraction bits that survive alignment
  int lowest_alignment;    // terms are never aligned to a smaller exponent
  int result_bits;         // fraction bits of the rounded sum
  int result_min_exponent; // of a normal accumulator
  bool round_to_nearest;   // otherwise towards zero
};

template <class To, class From>
inline To bit_cast(From from) {
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

inline double power_of_two(int exponent) { return bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52); }

// Chooses with masks, since a branch would stop vectorisation.
inline float if_finite(float test, float then, float otherwise) {
  const int32_t special = -((bit_cast<int32_t>(test) & kInfinity) == kInfinity);
  return bit_cast<float>((bit_cast<int32_t>(then) & ~special) | (bit_cast<int32_t>(otherwise) & special));
}

// The exponent as the value's own format stores it: denormals are not normalised.
inline int stored_exponent(float value, int min_exponent) {
  const int32_t magnitude = bit_cast<int32_t>(value) & 0x7fffffff;
  return magnitude == 0 ? kExponentOfZero : std::max((magnitude >> 23) - 127, min_exponent);
}

// An operand split into significands and exponents, K outermost. NaN and infinity count as zero here.
struct Operand {
  std::vector<float> significands;
  std::vector<int> exponents;
  bool finite = true;

  Operand(const float* values, int rows, int depth, int min_exponent)
      : significands(static_cast<size_t>(rows) * depth), exponents(significands.size(), kExponentOfZero) {
    for (int row = 0; row < rows; ++row) {
      for (int k = 0; k < depth; ++k) {
        const float value = values[static_cast<size_t>(row) * depth + k];
        finite &= std::isfinite(value);
        if (value == 0 || !std::isfinite(value)) continue;
        const size_t at = static_cast<size_t>(k) * rows + row;
        exponents[at] = stored_exponent(value, min_exponent);
        significands[at] = static_cast<float>(value * power_of_two(-exponents[at]));
      }
    }
  }
};

VECTORISED void start_alignment(const float* __restrict sums, int* __restrict alignment, int n, Rules rules) {
  for (int j = 0; j < n; ++j) {
    alignment[j] = std::max(stored_exponent(sums[j], rules.result_min_exponent), rules.lowest_alignment);
  }
}

VECTORISED void raise_alignment(const int* a_exponents, int a_stride, const int* __restrict b_exponents, int terms,
                                int* __restrict alignment, int n) {
  for (int k = 0; k < terms; ++k, b_exponents += n) {
    const int a_exponent = a_exponents[k * a_stride];
    for (int j = 0; j < n; ++j) alignment[j] = std::max(alignment[j], a_exponent + b_exponents[j]);
  }
}

VECTORISED void align_accumulators(const float* __restrict sums, const int* __restrict alignment, int kept_bits,
                                   double* __restrict totals, int n) {
  for (int j = 0; j < n; ++j) {
    totals[j] = static_cast<int32_t>(if_finite(sums[j], sums[j], 0) * power_of_two(kept_bits - alignment[j]));
  }
}

// Adds one aligned product to each partial sum. Both multiplications are exact; the conversion truncates.
VECTORISED void add_products(const float* a, const int* a_exponents, int a_stride, const float* __restrict b,
                             const int* __restrict b_exponents, int terms, const int* __restrict alignment,
                             int kept_bits, int32_t* __restrict partial, double* __restrict totals, int n) {
  std::fill_n(partial, n, 0);
  for (int k = 0; k < terms; ++k, b += n, b_exponents += n) {
    const float a_significand = a[k * a_stride];
    const int biased = a_exponents[k * a_stride] + kept_bits + 127;
    for (int j = 0; j < n; ++j) {
      const int scale = std::max(biased + b_exponents[j] - alignment[j], 64);  // 2^-63 leaves nothing
      partial[j] += static_cast<int32_t>(a_significand * b[j] * bit_cast<float>(scale << 23));
    }
  }
  for (int j = 0; j < n; ++j) totals[j] += partial[j];
}

// Rounds each total to the accumulator's format. An accumulator that is NaN or infinite stays as it is.
VECTORISED void round_totals(const double* __restrict totals, const int* __restrict alignment, Rules rules,
                             float* __restrict sums, int n) {
  const int max_exponent = 1 - rules.result_min_exponent;
  const double to_nearest = rules.round_to_nearest ? 0x1.8p52 : 0.0;  // adding it rounds to an integer
  for (int j = 0; j < n; ++j) {
    const double exact = totals[j] * power_of_two(alignment[j] - rules.kept_bits);
    const int exponent = static_cast<int>(bit_cast<uint64_t>(exact) >> 52 & 0x7ff) - 1023;
    const int last_place = std::max(exponent, rules.result_min_exponent) - rules.result_bits;
    const int32_t units = static_cast<int32_t>(exact * power_of_two(-last_place) + to_nearest - to_nearest);
    const int32_t rounded = bit_cast<int32_t>(static_cast<float>(units * power_of_two(last_place)));
    const bool overflows = (rounded >> 23 & 0xff) - 127 > max_exponent;
    const int32_t result = overflows ? (rounded & INT32_MIN) | kInfinity : rounded;
    sums[j] = if_finite(sums[j], bit_cast<float>(result), sums[j]);
  }
}

// What the NaNs and infinities among one block's terms add up to; zero if there are none.
float non_finite_sum(const float* a, const float* b, int terms, float accumulator) {
  float sum = std::isfinite(accumulator) ? 0 : accumulator;
  for (int k = 0; k < terms; ++k) {
    if (!std::isfinite(a[k]) || !std::isfinite(b[k])) sum += a[k] * b[k];
  }
  return sum;
}

template <class T>
void check_shapes(const Matrix<T>& a, const Matrix<T>& b, const Matrix<T>& c) {
  if (a.ndim() != 2 || b.ndim() != 2 || c.ndim() != 2 || a.shape(1) != b.shape(1) || c.shape(0) != a.shape(0) ||
      c.shape(1) != b.shape(0)) {
    throw std::invalid_argument("expected A as (M, K), B as (N, K) and C as (M, N)");
  }
}

Matrix<float> fused_sums(Matrix<float> a, int a_min_exponent, Matrix<float> b, int b_min_exponent, Matrix<float> c,
                         int block, int kept_bits, int lowest_alignment, int result_bits, int result_min_exponent,
                         bool round_to_nearest) {
  check_shapes(a, b, c);
  if (block < 1 || kept_bits < 0 || kept_bits > kMaxKeptBits) {
    throw std::invalid_argument("a block holds at least one product and keeps at most 25 bits");
  }
  const Rules rules{block, kept_bits, lowest_alignment, result_bits, result_min_exponent, round_to_nearest};
  const int m = a.shape(0), n = b.shape(0), depth = a.shape(1);
  const Operand left(a.data(), m, depth, a_min_exponent), right(b.data(), n, depth, b_min_exponent);
  Matrix<float> result({m, n}, c.data());
  std::vector<int> alignment(n);
  std::vector<int32_t> partial(n);
  std::vector<double> totals(n);

  for (size_t i = 0; i < static_cast<size_t>(m); ++i) {
    float* sums = result.mutable_data() + i * n;
    for (int first = 0; first < depth; first += block) {
      const int end = std::min(first + block, depth);
      for (int j = 0; j < n && !(left.finite && right.finite); ++j) {
        const float special = non_finite_sum(a.data(i, first), b.data(j, first), end - first, sums[j]);
        if (special != 0) sums[j] = special;
      }
      start_alignment(sums, alignment.data(), n, rules);
      raise_alignment(left.exponents.data() + size_t(first) * m + i, m, right.exponents.data() + size_t(first) * n,
                      end - first, alignment.data(), n);
      align_accumulators(sums, alignment.data(), kept_bits, totals.data(), n);
      for (int k = first; k < end; k += kTermsPerInt32) {
        const size_t in_a = size_t(k) * m + i, in_b = size_t(k) * n;
        add_products(left.significands.data() + in_a, left.exponents.data() + in_a, m,
                     right.significands.data() + in_b, right.exponents.data() + in_b,
                     std::min(kTermsPerInt32, end - k), alignment.data(), kept_bits, partial.data(), totals.data(), n);
      }
      round_totals(totals.data(), alignment.data(), rules, sums, n);
    }
  }
  return result;
}

int rounding_mode(const std::string& name) {
  if (name == "rn") return FE_TONEAREST;
  if (name == "rz") return FE_TOWARDZERO;
  if (name == "rm") return FE_DOWNWARD;
  if (name == "rp") return FE_UPWARD;
  throw std::invalid_argument("unknown rounding mode " + name);
}

// Of several NaN operands the GPU hands on B's, else C's, else A's.
double gpu_fma(double a, double b, double c) {
  constexpr uint64_t kQuiet = uint64_t{1} << 51, kInvalid = uint64_t{0xfff8} << 48;
  for (const double operand : {b, c, a}) {
    if (std::isnan(operand)) return bit_cast<double>(bit_cast<uint64_t>(operand) | kQuiet);
  }
  const double result = std::fma(a, b, c);
  return std::isnan(result) ? bit_cast<double>(kInvalid) : result;
}

// Double precision has no blocks: it is a chain of IEEE fused multiply-adds along K.
Matrix<double> fma_chain(Matrix<double> a, Matrix<double> b, Matrix<double> c, const std::string& rounding) {
  check_shapes(a, b, c);
  const int m = a.shape(0), n = b.shape(0), depth = a.shape(1);
  Matrix<double> result({m, n}, c.data());
  const int mode = rounding_mode(rounding), previous_mode = std::fegetround();
  std::fesetround(mode);
  for (int i = 0; i < m; ++i) {
    for (int j = 0; j < n; ++j) {
      volatile double sum = *result.data(i, j);  // volatile keeps the arithmetic between the two mode changes
      for (int k = 0; k < depth; ++k) sum = gpu_fma(*a.data(i, k), *b.data(j, k), sum);
      *result.mutable_data(i, j) = sum;
    }
  }
  std::fesetround(previous_mode);
  return result;
}

}  // namespace

PYBIND11_MODULE(_tensor_core, module) {
  module.def("fused_sums", &fused_sums, py::arg("a"), py::arg("a_min_exponent"), py::arg("b"),
             py::arg("b_min_exponent"), py::arg("c"), py::arg("block"), py::arg("kept_bits"),
             py::arg("lowest_alignment"), py::arg("result_bits"), py::arg("result_min_exponent"),
             py::arg("round_to_nearest"));
  module.def("fma_chain", &fma_chain, py::arg("a"), py::arg("b"), py::arg("c"), py::arg("rounding"));
}
