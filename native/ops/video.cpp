// The video instructions: arithmetic on selected bytes and half-words, scalar or SIMD.
#include "ops/families.hpp"
#include "ops/integers.hpp"

namespace shmoo {
namespace {

enum class VideoOperator : u8 { kAdd, kSub, kAbsDiff, kMin, kMax, kAverage, kSet, kShl, kShr };

// What the options say. They are written in shmoo/emulator/isa/scalar/video.py.
struct VideoForm {
  enum Flag { kSignedResult, kSignedA, kSignedB, kSaturates, kAccumulates, kPlusOne };

  Options options;

  VideoOperator op() const { return VideoOperator(options.byte(0)); }
  bool has(Flag flag) const { return options.byte(1) >> flag & 1; }
  Options detail() const { return {options.byte(2)}; }  // a relation, whether a shift wraps, or vmad's shift
  bool writes(int part) const { return options.byte(3) >> part & 1; }
  // For SIMD, the place of each part in a and b laid end to end; for a scalar, its place and its size in bytes.
  u32 selector(int operand, int nibble) const { return options.bits >> (32 + 16 * operand + 4 * nibble) & 15; }

  s64 part(int operand, u64 words, u32 bits, u32 place) const {
    return s64(IntegerType{bits, has(operand ? kSignedB : kSignedA)}.read(shift_right(words, bits * place)));
  }
  s64 scalar(int operand, u32 word) const {
    return part(operand, word, 8 * std::clamp(selector(operand, 1), 1u, 4u), selector(operand, 0));
  }
  u32 fitted(s128 value, u32 bits) const {
    return u32(has(kSaturates) ? IntegerType{bits, has(kSignedResult)}.saturated(value) : value);
  }
};

// Under .clamp, a negative count shifts everything out.
u32 shift_count(Options wraps, s64 count) { return count < 0 && !wraps.bits ? 64 : limited(wraps, u32(count)); }

s64 evaluate_video(VideoForm form, s64 a, s64 b) {
  switch (form.op()) {
    case VideoOperator::kAdd: return a + b;
    case VideoOperator::kSub: return a - b;
    case VideoOperator::kAbsDiff: return a > b ? a - b : b - a;
    case VideoOperator::kMin: return std::min(a, b);
    case VideoOperator::kMax: return std::max(a, b);
    case VideoOperator::kAverage: return (a + b + (a + b >= 0)) >> 1;
    case VideoOperator::kShl: return shift_left(a, shift_count(form.detail(), b));
    case VideoOperator::kShr: return shift_right(a, shift_count(form.detail(), b));
    default: return holds(form.detail(), a < b, a == b) & 1;
  }
}

u32 scalar(VideoForm form, u32 a, u32 b, u32 c) {
  const u32 result = form.fitted(evaluate_video(form, form.scalar(0, a), form.scalar(1, b)), 32);
  return form.has(VideoForm::kAccumulates) ? result + c : result;
}

u32 multiply_add(VideoForm form, u32 a, u32 b, u32 c) {
  const s128 addend = IntegerType{32, form.has(VideoForm::kSignedResult)}.read(c) + form.has(VideoForm::kPlusOne);
  return form.fitted((s128(form.scalar(0, a)) * form.scalar(1, b) + addend) >> (form.detail().bits & 15), 32);
}

u32 simd(VideoForm form, int parts, u32 a, u32 b, u32 c) {
  const u32 bits = 32 / parts;
  const u64 words = u64(b) << 32 | a;
  for (int part = 0; part < parts; ++part) {
    if (!form.writes(part)) continue;
    const auto operand = [&](int which) { return form.part(which, words, bits, form.selector(which, part)); };
    const u32 result = form.fitted(evaluate_video(form, operand(0), operand(1)), bits);
    const u32 field = low_ones<u32>(bits) << bits * part;
    c = form.has(VideoForm::kAccumulates) ? c + result : (c & ~field) | (result << bits * part & field);
  }
  return c;
}

}  // namespace

void add_video_ops(OpTable& table) {
  table.lane_by_lane("video", [](Options form, u32 a, u32 b, u32 c) { return scalar({form}, a, b, c); });
  table.lane_by_lane("vmad", [](Options form, u32 a, u32 b, u32 c) { return multiply_add({form}, a, b, c); });
  table.lane_by_lane("video2", [](Options form, u32 a, u32 b, u32 c) { return simd({form}, 2, a, b, c); });
  table.lane_by_lane("video4", [](Options form, u32 a, u32 b, u32 c) { return simd({form}, 4, a, b, c); });
}

}  // namespace shmoo
