// A matrix of element bits as the sums take it: cut into tiles that are one vector wide.
#pragma once

#include <vector>

#include "ops/op.hpp"

#define SHMOO_ACROSS_TILE(column) _Pragma("GCC unroll 1") for (int column = 0; column < ::shmoo::kTileWidth; ++column)

namespace shmoo {

// A 6-bit element is in bits 0-5 of a byte, and a 4-bit one in bits 2-5. The unsigned floats are scale factors.
enum class Element { kE4m3, kE5m2, kE2m3, kE3m2, kE2m1, kUe8m0, kUe4m3, kS8, kU8, kF16, kBf16, kTf32, kF32, kS32 };

constexpr int bytes_of(Element element) { return element <= Element::kU8 ? 1 : element <= Element::kBf16 ? 2 : 4; }

constexpr int kTileWidth = 16;

// One line of a tile.
template <class T>
struct alignas(64) Strip {
  T columns[kTileWidth];

  T& operator[](int column) { return columns[column]; }
  T operator[](int column) const { return columns[column]; }
};

struct Extent {
  Element element = Element::kF32;
  int lines = 0, width = 0;

  int tiles() const { return (width + kTileWidth - 1) / kTileWidth; }
  size_t strips() const { return size_t(tiles()) * lines; }
};

// The last tile is filled up with copies of the last column.
struct Tiles : Extent {
  std::vector<Strip<u32>> codes;  // by tile and line

  void reshape(const Extent& extent);
  void zero(const Extent& extent);
  // From and to an array. The steps are in bytes, and a line that is written has no gap between its elements.
  void read(const Extent& extent, const u8* array, s64 line_step, s64 column_step);
  void write(u8* array, s64 line_step) const;
};

// Where each element of a matrix lies among some bytes.
class Layout : public Extent {
 public:
  Layout(const Extent& extent, const u32* offsets_by_line);

  void gather(const u8* bytes, size_t size, Tiles& tiles) const;
  void scatter(const Tiles& tiles, u8* bytes, size_t size) const;

 private:
  void check_within(size_t size) const;

  std::vector<Strip<u32>> offsets_;
  size_t end_ = 0;
};

}  // namespace shmoo
