#include "shadow/footprint.hpp"

#include "ops/vector_width.hpp"

namespace shmoo {
namespace {

constexpr int kHalf = kLanes / 2, kLineShift = 7;
constexpr int kWindowLanes = Footprint::kWindowLanes, kWindowCount = Footprint::kWindowCount;
constexpr int kWindowBytes = Footprint::kWindowBytes;

// Each bit becomes four.
u64 spread(u64 bits) {
  bits = (bits | bits << 24) & 0x000000FF000000FF;
  bits = (bits | bits << 12) & 0x000F000F000F000F;
  bits = (bits | bits << 6) & 0x0303030303030303;
  return ((bits | bits << 3) & 0x1111111111111111) * 15;
}

// Whole words, in lines that are near each other.
void split_near_words(Footprint& footprint, u32 size, s32 first_line, int lines) {
  u64 lanes_and_words[kLanes] = {};
  const u32 element = (1u << size / 4) - 1;
  Row slots, words;
  SHMOO_EACH_LANE(lane) {
    slots[lane] = (s32(footprint.offsets[lane]) >> kLineShift) - first_line;
    words[lane] = element << footprint.offsets[lane] % kLineBytes / 4;
  }
  for (int lane = 0; lane < kLanes; ++lane) lanes_and_words[slots[lane]] |= u64(words[lane]) << 32 | 1u << lane;
  for (int slot = 0; slot < lines; ++slot) {
    const u64 found = lanes_and_words[slot];
    const u128 bytes = u128(spread(found >> 48)) << 64 | spread(found >> 32 & 0xFFFF);
    footprint.pieces[footprint.count] = {first_line + slot, Mask(found) & footprint.mask, bytes};
    footprint.count += found != 0;
  }
}

// Lines are found by a small hash, since there may be 32 of them.
void split_anywhere(Footprint& footprint, u32 size) {
  u8 slots[2 * kLanes] = {};
  const u128 element = bytes_at(0, size);
  for_each_lane(footprint.mask, [&](int lane) {
    const s32 line = s32(footprint.offsets[lane]) >> kLineShift;
    u32 slot = u32(line) * 0x9E3779B1 >> 26;
    while (slots[slot] && footprint.pieces[slots[slot] - 1].line != line) slot = (slot + 1) % std::size(slots);
    if (!slots[slot]) {
      footprint.pieces[footprint.count] = {line, 0, 0};
      slots[slot] = ++footprint.count;
    }
    Footprint::Piece& piece = footprint.pieces[slots[slot] - 1];
    piece.lanes |= 1u << lane;
    piece.bytes |= element << footprint.within_line[lane];
  });
}

// The first few lanes side by side in one line, as in the last steps of a reduction.
bool complete_short_run(Footprint& footprint, u32 size) {
  const Mask mask = footprint.mask;
  const u32 start = footprint.offsets[0], length = count_lanes(mask) * size;
  if (mask == kAllLanes || mask & (mask + 1) || start & (size - 1) || start + length > kLineBytes) return false;
  u32 off_step = 0;
  SHMOO_EACH_LANE(lane)
  off_step |= (footprint.offsets[lane] - start - kLaneNumbers[lane] * size) & ones_if(mask & kLaneBits[lane]);
  if (off_step) return false;
  footprint.lowest = start;
  footprint.highest = start + length - size;
  for (int window = 0; window < kWindowCount; ++window)
    footprint.windows[window] = std::min<s32>(start + window * kWindowLanes * size, footprint.highest);
  footprint.shape = mask == 1                             ? Footprint::Shape::kOnePlace
                    : kWindowLanes * size <= kWindowBytes ? Footprint::Shape::kWindows
                                                          : Footprint::Shape::kScattered;
  footprint.is_aligned = true;
  footprint.has_overlap = false;
  footprint.count = 1;
  footprint.pieces[0] = {0, mask, bytes_at(start, length)};
  return true;
}

void complete(Footprint& footprint, u32 size) {
  const Row& offsets = footprint.offsets;
  SHMOO_EACH_LANE(lane) footprint.within_line[lane] = offsets[lane] % kLineBytes;
  if (complete_short_run(footprint, size)) return;
  s32 lowest = INT32_MAX, highest = INT32_MIN;
  bool fits_windows = true;
  for (int window = 0; window < kWindowCount; ++window) {
    s32 low = INT32_MAX, high = INT32_MIN;
#pragma GCC unroll 1
    for (int lane = 0; lane < kWindowLanes; ++lane) {
      low = std::min(low, s32(offsets[window * kWindowLanes + lane]));
      high = std::max(high, s32(offsets[window * kWindowLanes + lane]));
    }
    footprint.windows[window] = low;
    fits_windows &= s64(high) - low < kWindowBytes;
    lowest = std::min(lowest, low);
    highest = std::max(highest, high);
  }
  footprint.lowest = lowest;
  footprint.highest = highest;
  u32 all_bits = 0, off_step = 0;
  SHMOO_EACH_LANE(lane) {
    all_bits |= offsets[lane];
    off_step |= offsets[lane] - offsets[0] - kLaneNumbers[lane] * size;
  }
  footprint.shape = lowest == highest                          ? Footprint::Shape::kOnePlace
                    : !off_step && footprint.mask == kAllLanes ? Footprint::Shape::kConsecutive
                    : fits_windows                             ? Footprint::Shape::kWindows
                                                               : Footprint::Shape::kScattered;
  footprint.count = 0;
  footprint.is_aligned = !(all_bits & (size - 1));
  if (!footprint.is_aligned) return;
  if (lowest == highest) {
    footprint.pieces[footprint.count++] = {lowest >> kLineShift, footprint.mask, bytes_at(lowest % kLineBytes, size)};
    footprint.has_overlap = footprint.mask & (footprint.mask - 1);
    return;
  }
  const int lines = (highest >> kLineShift) - (lowest >> kLineShift) + 1;
  if (size >= 4 && lines <= kHalf) split_near_words(footprint, size, lowest >> kLineShift, lines);
  else split_anywhere(footprint, size);
  u32 covered = 0;
  for (const Footprint::Piece& piece : footprint) covered += count_bytes(piece.bytes);
  footprint.has_overlap = covered != size * count_lanes(footprint.mask);
}

}  // namespace

void (*const Footprint::complete)(Footprint&, u32) = widest<shmoo::complete>();

}  // namespace shmoo
