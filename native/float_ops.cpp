// Correctly rounded floating-point arithmetic on a warp's registers, in any binary format of up to 64 bits.
//
// NumPy has no fused multiply-add and no directed rounding. Here narrow formats are computed in double,
// rounded to odd so that the second rounding is harmless; double itself uses the host's rounding modes.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <array>
#include <cfenv>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <vector>

#include "arrays.hpp"

namespace py = pybind11;

namespace {

enum class Operator { convert, integral, negate, absolute, add, sub, mul, fma, div, rcp, sqrt, min, max };
enum class Rounding { rn, rz, rm, rp };
enum class Clamp { none, relu, sat };

constexpr int kMaxElements = 64;  // a warp of packed pairs
constexpr int kDoubleFraction = 52;
constexpr int kDoubleBias = 1023;
constexpr uint64_t kDoubleInfinity = 0x7ffull << kDoubleFraction;
constexpr uint64_t kDoubleQuiet = 1ull << (kDoubleFraction - 1);
constexpr uint64_t kDoubleInvalid = 1ull << 63 | kDoubleInfinity | kDoubleQuiet;

using Values = std::array<double, kMaxElements>;

constexpr uint64_t ones(int count) { return (1ull << count) - 1; }

uint64_t bits_of(double value) {
  uint64_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

double from_bits(uint64_t bits) {
  double value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

struct Format {
  int exponent_bits;
  int fraction_bits;
  int size;          // bytes
  uint64_t largest;  // the code of the largest finite value; the next is infinity, if the format has one

  int sign_position() const { return exponent_bits + fraction_bits; }
  int bias() const { return static_cast<int>(ones(exponent_bits - 1)); }
  int dropped_bits() const { return kDoubleFraction - fraction_bits; }
  bool is_double() const { return size == sizeof(double); }
  double smallest_subnormal() const {
    return from_bits(uint64_t(kDoubleBias + 1 - bias() - fraction_bits) << kDoubleFraction);
  }

  double decode(uint64_t code, bool flush) const {
    const uint64_t sign = (code >> sign_position() & 1) << 63;
    const uint64_t magnitude = code & ones(sign_position());
    if (magnitude > largest)
      return from_bits(sign | kDoubleInfinity | (magnitude & ones(fraction_bits)) << dropped_bits());
    if (magnitude >> fraction_bits) {
      return from_bits(sign |
                       ((magnitude << dropped_bits()) + (uint64_t(kDoubleBias - bias()) << kDoubleFraction)));
    }
    const double subnormal = flush ? 0.0 : magnitude * smallest_subnormal();
    return from_bits(sign | bits_of(subnormal));
  }
};

bool rounds_outward(Rounding rounding, bool negative) {
  return rounding == (negative ? Rounding::rm : Rounding::rp);
}

uint64_t shift_right_rounded(uint64_t significand, int shift, Rounding rounding, bool negative) {
  const uint64_t half = 1ull << (shift - 1);
  uint64_t increment = rounds_outward(rounding, negative) ? ones(shift) : 0;
  if (rounding == Rounding::rn) increment = half - 1 + (significand >> shift & 1);
  return (significand + increment) >> shift;
}

// An inexact sum gets an odd last bit, which remembers that it lies strictly between two narrower values.
double sum_to_odd(double a, double b, Rounding rounding) {
  const double sum = a + b;
  if (sum == 0 && rounding == Rounding::rm) return -(-a - b);
  const double b_part = sum - a;
  const double error = (a - (sum - b_part)) + (b - b_part);
  if (error == 0 || !std::isfinite(sum)) return sum;
  return from_bits((bits_of(sum) - (std::signbit(error) != std::signbit(sum))) | 1);
}

double round_to_integral(double value, Rounding rounding) {
  switch (rounding) {
    case Rounding::rz: return std::trunc(value);
    case Rounding::rm: return std::floor(value);
    case Rounding::rp: return std::ceil(value);
    default: return std::nearbyint(value);
  }
}

class HostRounding {
 public:
  explicit HostRounding(Rounding rounding) : changed_(rounding != Rounding::rn) {
    if (!changed_) return;
    std::fesetround(rounding == Rounding::rz   ? FE_TOWARDZERO
                    : rounding == Rounding::rm ? FE_DOWNWARD
                                               : FE_UPWARD);
  }
  ~HostRounding() {
    if (changed_) std::fesetround(FE_TONEAREST);
  }

 private:
  bool changed_;
};

template <typename Code>
void decode_all(const void* data, int count, const Format format, bool flush, Values& values) {
  const Code* codes = static_cast<const Code*>(data);
  for (int i = 0; i < count; ++i) values[i] = format.decode(codes[i], flush);
}

struct Operation {
  Operator op;
  std::vector<Format> sources;
  Format result;
  py::dtype dtype;
  Rounding rounding;
  Clamp clamp;
  bool flush_sources;
  bool flush_result;
  bool finite;        // overflow gives the largest finite value
  bool keep_payload;  // otherwise every NaN becomes the canonical one
  bool nan_wins;      // min and max give NaN, not the other operand

  py::array operator()(const py::args& operands) const {
    if (operands.size() != sources.size()) throw std::invalid_argument("wrong number of operands");
    std::array<Values, 3> in;
    const int count = load(operands[0], sources[0], in[0]);
    for (size_t i = 1; i < sources.size(); ++i) {
      if (load(operands[i], sources[i], in[i]) != count)
        throw std::invalid_argument("operands differ in length");
    }
    Values out;
    {
      const HostRounding scope(result.is_double() && op != Operator::integral ? rounding : Rounding::rn);
      compute(in[0], in[1], in[2], count, out);
    }
    if (keep_payload) propagate_nans(in, count, out);
    return store(out, count);
  }

 private:
  int load(py::handle operand, const Format& format, Values& values) const {
    auto array = operand.cast<py::array>();
    if (!(array.flags() & py::array::c_style)) array = py::array::ensure(array, py::array::c_style);
    if (array.nbytes() > kMaxElements * format.size)
      throw std::invalid_argument("more elements than a warp holds");
    const int count = static_cast<int>(array.nbytes()) / format.size;
    switch (format.size) {
      case 1: decode_all<uint8_t>(array.data(), count, format, flush_sources, values); break;
      case 2: decode_all<uint16_t>(array.data(), count, format, flush_sources, values); break;
      case 4: decode_all<uint32_t>(array.data(), count, format, flush_sources, values); break;
      default: std::memcpy(values.data(), array.data(), count * sizeof(double));
    }
    return count;
  }

  // Not inlined, so that the compiler cannot move the arithmetic across a change of rounding mode.
  __attribute__((noinline)) void compute(const Values& a, const Values& b, const Values& c, int count,
                                         Values& out) const {
    const auto each = [&](auto function) {
      for (int i = 0; i < count; ++i) out[i] = function(i);
    };
    switch (op) {
      case Operator::convert: return each([&](int i) { return a[i]; });
      case Operator::integral: return each([&](int i) { return round_to_integral(a[i], rounding); });
      case Operator::negate: return each([&](int i) { return -a[i]; });
      case Operator::absolute: return each([&](int i) { return std::fabs(a[i]); });
      case Operator::add: return each([&](int i) { return sum(a[i], b[i]); });
      case Operator::sub: return each([&](int i) { return sum(a[i], -b[i]); });
      case Operator::mul: return each([&](int i) { return a[i] * b[i]; });
      case Operator::fma: return each([&](int i) { return fused(a[i], b[i], c[i]); });
      case Operator::div: return each([&](int i) { return a[i] / b[i]; });
      case Operator::rcp: return each([&](int i) { return 1 / a[i]; });
      case Operator::sqrt: return each([&](int i) { return std::sqrt(a[i]); });
      case Operator::min:
      case Operator::max: return each([&](int i) { return extreme(a[i], b[i]); });
    }
  }

  // Of several NaN operands, Hopper hands on the second, else the third; a division hands on the first.
  void propagate_nans(const std::array<Values, 3>& in, int count, Values& out) const {
    const std::array<size_t, 3> weakest_first =
        op == Operator::div ? std::array<size_t, 3>{2, 1, 0} : std::array<size_t, 3>{0, 2, 1};
    for (int i = 0; i < count; ++i) {
      if (!std::isnan(out[i])) continue;
      out[i] = from_bits(kDoubleInvalid);
      for (size_t operand : weakest_first) {
        if (operand < sources.size() && std::isnan(in[operand][i])) out[i] = in[operand][i];
      }
    }
  }

  double sum(double a, double b) const { return result.is_double() ? a + b : sum_to_odd(a, b, rounding); }

  double fused(double a, double b, double c) const {
    return result.is_double() ? std::fma(a, b, c) : sum_to_odd(a * b, c, rounding);
  }

  double extreme(double a, double b) const {
    if (std::isnan(a) || std::isnan(b)) return std::isnan(a) == nan_wins ? a : b;
    const bool a_is_less = a < b || (a == b && std::signbit(a));
    return a_is_less == (op == Operator::min) ? a : b;
  }

  py::array store(const Values& values, int count) const {
    py::array array = new_array(dtype, count * result.size / dtype.itemsize());
    const auto fill = [&](auto* codes) {
      for (int i = 0; i < count; ++i) codes[i] = encode(clamped(values[i]));
    };
    switch (result.size) {
      case 1: fill(static_cast<uint8_t*>(array.mutable_data())); break;
      case 2: fill(static_cast<uint16_t*>(array.mutable_data())); break;
      case 4: fill(static_cast<uint32_t*>(array.mutable_data())); break;
      default: fill(static_cast<uint64_t*>(array.mutable_data()));
    }
    return array;
  }

  double clamped(double value) const {
    if (clamp == Clamp::sat) return value > 0 ? std::min(value, 1.0) : 0.0;
    return clamp == Clamp::relu && value <= 0 ? 0.0 : value;
  }

  uint64_t encode(double value) const {
    const uint64_t bits = bits_of(value);
    const bool negative = bits >> 63;
    const uint64_t sign = uint64_t(negative) << result.sign_position();
    if (std::isnan(value)) {
      if (!keep_payload) return ones(result.sign_position());
      return sign | (result.largest + 1) |
             ((bits | kDoubleQuiet) & ones(kDoubleFraction)) >> result.dropped_bits();
    }
    if (result.is_double()) return bits;
    uint64_t code = round_magnitude(bits & ones(63), negative);
    if (code > result.largest) {
      const bool infinite =
          std::isinf(value) || rounding == Rounding::rn || rounds_outward(rounding, negative);
      code = result.largest + (infinite && !finite);
    }
    return sign | code;
  }

  uint64_t round_magnitude(uint64_t magnitude, bool negative) const {
    const uint64_t rebias = uint64_t(kDoubleBias - result.bias()) << kDoubleFraction;
    if (magnitude >= rebias + (1ull << kDoubleFraction)) {
      return shift_right_rounded(magnitude - rebias, result.dropped_bits(), rounding, negative);
    }
    if (magnitude == 0) return 0;
    const int deficit = 1 + kDoubleBias - result.bias() - static_cast<int>(magnitude >> kDoubleFraction);
    const uint64_t significand = (magnitude & ones(kDoubleFraction)) | 1ull << kDoubleFraction;
    if (flush_result) {  // only what rounds up to a normal number at full precision survives
      const uint64_t rounded = shift_right_rounded(significand, result.dropped_bits(), rounding, negative);
      return deficit == 1 && rounded >> (result.fraction_bits + 1) ? 1ull << result.fraction_bits : 0;
    }
    return shift_right_rounded(significand, std::min(result.dropped_bits() + deficit, 62), rounding,
                               negative);
  }
};

}  // namespace

PYBIND11_MODULE(_float_ops, module) {
  py::enum_<Operator>(module, "Operator")
      .value("convert", Operator::convert)
      .value("integral", Operator::integral)
      .value("neg", Operator::negate)
      .value("abs", Operator::absolute)
      .value("add", Operator::add)
      .value("sub", Operator::sub)
      .value("mul", Operator::mul)
      .value("fma", Operator::fma)
      .value("div", Operator::div)
      .value("rcp", Operator::rcp)
      .value("sqrt", Operator::sqrt)
      .value("min", Operator::min)
      .value("max", Operator::max);
  py::enum_<Rounding>(module, "Rounding")
      .value("rn", Rounding::rn)
      .value("rz", Rounding::rz)
      .value("rm", Rounding::rm)
      .value("rp", Rounding::rp);
  py::enum_<Clamp>(module, "Clamp")
      .value("none", Clamp::none)
      .value("relu", Clamp::relu)
      .value("sat", Clamp::sat);
  py::class_<Format>(module, "Format")
      .def(py::init<int, int, int, uint64_t>(), py::arg("exponent_bits"), py::arg("fraction_bits"),
           py::arg("size"), py::arg("largest"))
      .def_readonly("size", &Format::size);
  py::class_<Operation>(module, "Operation")
      .def(py::init<Operator, std::vector<Format>, Format, py::dtype, Rounding, Clamp, bool, bool, bool, bool,
                    bool>(),
           py::arg("operator"), py::arg("sources"), py::arg("result"), py::arg("dtype"), py::arg("rounding"),
           py::arg("clamp"), py::arg("flush_sources"), py::arg("flush_result"), py::arg("finite"),
           py::arg("keep_payload"), py::arg("nan_wins"))
      .def("__call__", &Operation::operator());
}
