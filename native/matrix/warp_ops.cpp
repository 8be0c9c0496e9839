#include "matrix/warp_ops.hpp"

#include "core/memory_ops.hpp"
#include "core/watch.hpp"
#include "ops/table.hpp"

namespace shmoo {
namespace {

// ldmatrix and stmatrix move up to four registers. Eight lanes give the addresses of 16-byte lines for each, and in
// the plainest form, an 8x8 matrix of 16-bit elements, the bytes of those lanes are that register.
constexpr size_t kSide = 8, kMostMatrices = 4, kRowBytes = 16;

Row transposed(const Row& matrix) {
  u16 from[kSide][kSide], to[kSide][kSide];
  std::memcpy(from, &matrix, sizeof from);
  for (size_t i = 0; i < kSide; ++i)
    for (size_t j = 0; j < kSide; ++j) to[i][j] = from[j][i];
  Row row;
  std::memcpy(&row, to, sizeof row);
  return row;
}

// These change registers in place, from or to the order of their lines.
using Rearrange = void (*)(Row* matrices, size_t count);

void as_they_are(Row*, size_t) {}

void transpose_each(Row* matrices, size_t count) {
  for (size_t i = 0; i < count; ++i) matrices[i] = transposed(matrices[i]);
}

// A 16x16 matrix of bytes is two registers. Quad q has columns q and q + 8, and each of its lanes four lines.
void columns_of_bytes(Row* matrices, size_t count) {
  for (Row* pair = matrices; pair + 1 < matrices + count; pair += 2) {
    u8 lines[kRowBytes][kRowBytes], columns[kRowBytes][kRowBytes];
    std::memcpy(lines, pair, sizeof lines);
    for (size_t i = 0; i < kRowBytes; ++i)
      for (size_t j = 0; j < kRowBytes; ++j) columns[j][i] = lines[i][j];
    std::memcpy(pair, columns, sizeof columns);
  }
}

// A 16x8 matrix of bytes is one register. Quad q has columns q and q + 8, and each of its lanes two lines.
void lines_of_bytes(Row* matrices, size_t count) {
  for (Row* matrix = matrices; matrix < matrices + count; ++matrix) {
    u8 lanes[kSide][4][2][2], lines[kSide][kRowBytes];
    std::memcpy(lanes, matrix, sizeof lanes);
    for (size_t i = 0; i < kSide; ++i)
      for (size_t j = 0; j < kRowBytes; ++j) lines[i][j] = lanes[j % kSide][i / 2][j / kSide][i % 2];
    std::memcpy(matrix, lines, sizeof lines);
  }
}

// A line starts with 16 elements end to end, and each goes to the low bits of a byte. Garbage stays poison.
template <int kBits>
void decompress(Row* matrices, size_t count, bool has_garbage) {
  u8* const bytes = reinterpret_cast<u8*>(matrices);
  for (u8* line = bytes; line < bytes + count * sizeof(Row); line += kRowBytes) {
    unsigned __int128 packed;
    std::memcpy(&packed, line, kRowBytes);
    if (has_garbage && !~packed) continue;
    for (size_t i = 0; i < kRowBytes; ++i) line[i] = packed >> kBits * i & ((1 << kBits) - 1);
  }
}

Mask addressing_lanes(const MemorySite& site, size_t matrices) {
  if (matrices > kMostMatrices || site.bytes != sizeof(Row) / kSide)
    throw std::out_of_range("no matrices have this shape");
  return (1ull << kSide * matrices) - 1;
}

template <Rearrange kRearrange, int kPackedBits = 0>
void load_matrices(Registers& registers, const Op& op, Mask mask) {
  Warp& warp = warp_of(registers);
  MemorySite& site = data_of<MemorySite>(op);
  Row matrices[kMostMatrices];
  std::memset(matrices, kPoison, sizeof matrices);
  const Mask lanes = mask & addressing_lanes(site, site.results.size());
  const auto garbage = lanes ? load_bytes(warp, site, lanes, reinterpret_cast<u8*>(matrices)) : nullptr;
  warp.threads.synchronise(mask);
  if constexpr (kPackedBits > 0) decompress<kPackedBits>(matrices, site.results.size(), garbage != nullptr);
  kRearrange(matrices, site.results.size());
  for (size_t i = 0; i < site.results.size(); ++i) assign(*warp[site.results[i]], matrices[i], mask);
  if (garbage) taint_poisoned_results(warp, garbage);
}

template <Rearrange kRearrange>
void store_matrices(Registers& registers, const Op& op, Mask mask) {
  Warp& warp = warp_of(registers);
  MemorySite& site = data_of<MemorySite>(op);
  const Mask lanes = mask & addressing_lanes(site, site.values.size());
  Row matrices[kMostMatrices];
  for (size_t i = 0; i < site.values.size(); ++i) matrices[i] = *warp[site.values[i]];
  kRearrange(matrices, site.values.size());
  if (lanes) store_bytes(warp, site, lanes, reinterpret_cast<const u8*>(matrices));
  warp.threads.synchronise(mask);
}

void transpose_matrix(Registers& registers, const Op& op, Mask mask) {
  assign(*registers[op.results[0]], transposed(*registers[op.sources[0]]), mask);
}

void multiply(Registers& registers, const Op& op, Mask mask) {
  const WarpProduct& product = data_of<WarpProduct>(op);
  Workspace& work = Workspace::of_this_thread();
  auto read = [&](const Fragment& fragment, Tiles& tiles) {
    Row* const rows = work.rows(fragment.registers.size());
    fragment.gather(rows, fragment.collect(registers, rows), tiles);
  };
  read(product.a, work.a);
  read(product.b, work.b);
  read(product.c, work.d);
  add_products(product.summation, work.b, work.a, work.d);
  Row* const rows = work.rows(product.d.registers.size());
  product.d.scatter(work.d, rows, rows + product.d.registers.size());
  product.d.distribute(rows, registers, mask);
}

// Every lane holds part of a matrix, so none may have exited.
void expect_whole_warp(Registers& registers, const Op&, Mask) {
  Warp& warp = warp_of(registers);
  if (warp.live != kAllLanes) warp.grid.host.lanes_missing(warp);
}

}  // namespace

WarpProduct::WarpProduct(Summation summation, Fragment d, Fragment a, Fragment b, Fragment c)
    : summation(summation), d(d), a(a), b(b), c(c) {
  if (d.layout != c.layout) throw std::invalid_argument("C and D differ in layout");
}

void add_matrix_ops(OpTable& table) {
  table.add("ldmatrix.m8n8.b16", widest<load_matrices<as_they_are>>());
  table.add("ldmatrix.m8n8.trans.b16", widest<load_matrices<transpose_each>>());
  table.add("ldmatrix.m8n16.b4x16_p64", load_matrices<as_they_are, 4>);
  table.add("ldmatrix.m8n16.b6x16_p32", load_matrices<as_they_are, 6>);
  table.add("ldmatrix.m16n16.trans.b8", load_matrices<columns_of_bytes>);
  table.add("ldmatrix.m16n16.trans.b4x16_p64", load_matrices<columns_of_bytes, 4>);
  table.add("ldmatrix.m16n16.trans.b6x16_p32", load_matrices<columns_of_bytes, 6>);
  table.add("stmatrix.m8n8.b16", store_matrices<as_they_are>);
  table.add("stmatrix.m8n8.trans.b16", store_matrices<transpose_each>);
  table.add("stmatrix.m16n8.trans.b8", store_matrices<lines_of_bytes>);
  table.add("movmatrix", transpose_matrix);
  table.add("mma", multiply);
  table.add("expect_whole_warp", expect_whole_warp);
}

}  // namespace shmoo
