#include "matrix/tiles.hpp"

#include <algorithm>
#include <stdexcept>

namespace shmoo {
namespace {

// Calls `visit` with a zero of the unsigned type that holds the element.
template <class Visit>
void with_code_type(Element element, Visit&& visit) {
  bytes_of(element) == 1 ? visit(u8()) : bytes_of(element) == 2 ? visit(u16()) : visit(u32());
}

template <class Code>
SHMOO_INLINE u32 load_code(Code code, const u8* from) {
  std::memcpy(&code, from, sizeof code);
  return code;
}

template <class Code>
SHMOO_INLINE void store_code(Code code, u8* to) {
  std::memcpy(to, &code, sizeof code);
}

// Calls `visit(strip, line, first column, columns)`.
template <class Visit>
SHMOO_INLINE void for_each_strip(const Extent extent, Visit&& visit) {
  for (int line = 0; line < extent.lines; ++line)
    for (int tile = 0; tile < extent.tiles(); ++tile)
      visit(size_t(tile) * extent.lines + line, s64(line), s64(tile) * kTileWidth,
            std::min(kTileWidth, extent.width - tile * kTileWidth));
}

}  // namespace

void Tiles::reshape(const Extent& extent) {
  static_cast<Extent&>(*this) = extent;
  if (codes.size() < strips()) codes.resize(strips());
}

void Tiles::zero(const Extent& extent) {
  reshape(extent);
  std::fill_n(codes.begin(), strips(), Strip<u32>{});
}

void Tiles::read(const Extent& extent, const u8* array, s64 line_step, s64 column_step) {
  reshape(extent);
  with_code_type(element, [&](auto type) {
    for_each_strip(extent, [&](size_t index, s64 line, s64 first, int columns) {
      const u8* __restrict from = array + line * line_step + first * column_step;
      u32* __restrict strip = codes[index].columns;
      if (columns == kTileWidth && column_step == sizeof type) {
        SHMOO_ACROSS_TILE(column) strip[column] = load_code(type, from + column * sizeof type);
      } else {
        for (int column = 0; column < kTileWidth; ++column)
          strip[column] = load_code(type, from + std::min(column, columns - 1) * column_step);
      }
    });
  });
}

void Tiles::write(u8* array, s64 line_step) const {
  with_code_type(element, [&](auto type) {
    for_each_strip(*this, [&](size_t index, s64 line, s64 first, int columns) {
      decltype(type) strip[kTileWidth];
      SHMOO_ACROSS_TILE(column) strip[column] = codes[index][column];
      u8* const to = array + line * line_step + first * sizeof type;
      columns == kTileWidth ? std::memcpy(to, strip, sizeof strip) : std::memcpy(to, strip, columns * sizeof type);
    });
  });
}

Layout::Layout(const Extent& extent, const u32* offsets_by_line) : Extent(extent), offsets_(strips()) {
  for_each_strip(extent, [&](size_t index, s64 line, s64 first, int columns) {
    for (int column = 0; column < kTileWidth; ++column) {
      offsets_[index][column] = offsets_by_line[line * width + first + std::min(column, columns - 1)];
      end_ = std::max(end_, size_t(offsets_[index][column]) + bytes_of(element));
    }
  });
}

void Layout::check_within(size_t size) const {
  if (end_ > size) throw std::out_of_range("a matrix is outside its bytes");
}

void Layout::gather(const u8* bytes, size_t size, Tiles& tiles) const {
  check_within(size);
  tiles.reshape(*this);
  with_code_type(element, [bytes, this, strip = tiles.codes.data()](auto type) mutable {
    for (const Strip<u32>& offsets : offsets_) {
      for (int column = 0; column < kTileWidth; ++column) (*strip)[column] = load_code(type, bytes + offsets[column]);
      ++strip;
    }
  });
}

void Layout::scatter(const Tiles& tiles, u8* bytes, size_t size) const {
  check_within(size);
  with_code_type(element, [bytes, this, strip = tiles.codes.data()](auto type) mutable {
    for (const Strip<u32>& offsets : offsets_) {
      for (int column = 0; column < kTileWidth; ++column)
        store_code(decltype(type)((*strip)[column]), bytes + offsets[column]);
      ++strip;
    }
  });
}

}  // namespace shmoo
