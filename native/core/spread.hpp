// Where the 16-byte chunks of a copy or a matrix lie: equal runs of bytes, counted from any start.
#pragma once

#include <cstring>
#include <stdexcept>

#include "shadow/region.hpp"

namespace shmoo {

struct Spread {
  static constexpr u64 kChunk = 16;

  std::vector<s64> offsets;
  u64 width;                // of each run: whole chunks, or the start of one
  std::vector<s64> chunks;  // the number of each chunk in turn, or empty if they are in order

  // Calls `visit(number, offset, size)` for each chunk.
  template <class Visit>
  SHMOO_INLINE void for_each_chunk(const Region& region, s64 start, Visit&& visit) const {
    u64 position = 0;
    for (const s64 offset : offsets) {
      if (!region.holds(start + offset, width)) throw std::out_of_range("a run is outside its region");
      for (u64 at = 0; at < width; at += kChunk, ++position)
        visit(chunks.empty() ? position : chunks.at(position), start + offset + at, std::min(kChunk, width - at));
    }
  }

  // Between the region and a buffer that holds `count` chunks by number.
  template <bool kToRegion>
  void move(Region& region, s64 start, u8* buffer, u64 count) const {
    if (chunks.empty() && width % kChunk == 0 && offsets.size() * (width / kChunk) <= count) {  // whole runs at a time
      for (const s64 offset : offsets) {
        if (!region.holds(start + offset, width)) throw std::out_of_range("a run is outside its region");
        u8* const own = region.data + start + offset;
        std::memcpy(kToRegion ? own : buffer, kToRegion ? buffer : own, width);
        buffer += width;
      }
      return;
    }
    for_each_chunk(region, start, [&](u64 number, u64 offset, u64 size) {
      if (number >= count) throw std::out_of_range("the copy has no such chunk");
      u8 *to = buffer + number * kChunk, *from = region.data + offset;
      if (kToRegion) std::swap(to, from);
      size == kChunk ? std::memcpy(to, from, kChunk) : std::memcpy(to, from, size);
    });
  }
};

}  // namespace shmoo
