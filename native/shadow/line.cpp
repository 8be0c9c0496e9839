#include "shadow/line.hpp"

#include "shadow/pool.hpp"

namespace shmoo {
namespace {

constexpr int kLongestLog = 128;

Pool<Visit>& logs = *new Pool<Visit>;  // never destroyed, since regions may outlast it

// In the order in which the exact detector would have seen it: by lane, where that is still known.
void replay(const Visit& visit, Cells& cells, size_t most_readers) {
  auto enter = [&](u32 start, u32 size) {
    Access access = visit.access;
    access.epoch.lanes = visit.lanes_at(start, size);
    for (u32 cell = start / kCellBytes; cell * kCellBytes < start + size; ++cell) {
      access.detail = u32((visit.bytes & bytes_at(start, size)) >> cell * kCellBytes) & 0xF;
      if (access.detail) enter_unchecked(cells[cell], access, most_readers);
    }
    return access.epoch.lanes;
  };
  if (visit.has_offsets()) {
    for (Mask left = visit.access.epoch.lanes; left;) left &= ~enter(visit.offsets[first_lane(left)], visit.size());
    return;
  }
  const u32 step = visit.is_collective() ? kCellBytes : visit.size();
  for (u32 offset = 0; offset < kLineBytes; offset += step) enter(offset, step);
}

// Counts, for each byte, how many sets of bytes have held it, up to a limit.
class Coverage {
 public:
  explicit Coverage(size_t limit) : limit_(std::min(limit, std::size(layers_))) { std::fill_n(layers_, limit_, 0); }

  // False if each of the bytes was at the limit already.
  bool add(u128 bytes) {
    u128 carried = bytes;
    for (size_t i = 0; i < limit_ && carried; ++i) carried &= std::exchange(layers_[i], layers_[i] | carried);
    return carried != bytes;
  }

 private:
  u128 layers_[kMostReadersOnChip / 2];
  size_t limit_;
};

}  // namespace

void Line::clear() {
  if (std::exchange(is_wide_, false)) delete cells_;
  for (Visit& visit : *this)
    if (visit.is_tabled()) delete[] visit.table;
  start(generation);
}

void Line::release() {
  clear();
  if (capacity_) logs.give_back(spilled_, std::exchange(capacity_, 0));
}

void Line::widen(size_t most_readers) {
  auto cells = std::make_unique<Cells>();
  // A write has taken its bytes from all that came before it, so what shares them came after.
  for (const bool writes : {true, false})
    for (const Visit& visit : *this)
      if (visit.access.weak_write() == writes) replay(visit, *cells, most_readers);
  clear();
  cells_ = cells.release();
  is_wide_ = true;
}

void Line::merge_repeats() {
  Visit* const visits = begin();
  u8 live[kLongestLog];
  int count = 0;
  for (int i = 0; i < count_; ++i) {
    Visit& later = visits[i];
    if (later.access.weak_write()) continue;
    int k = count;
    while (k--) {
      Visit& earlier = visits[live[k]];
      if (earlier.access.epoch.agent != later.access.epoch.agent || !earlier.access.same_sort(later.access)) continue;
      if (earlier.is_repeated_by(later)) {
        earlier.bytes = 0;
        live[k] = i;
        break;
      }
      if (earlier.is_same_run(later.access)) {
        later.enter_in(earlier.absorb(later.access.epoch.lanes, later.bytes));
        later.bytes = 0;
        break;
      }
    }
    if (k < 0) live[count++] = i;
  }
  drop_empty();
}

// A read since the barrier stands for the reads before it, and likewise an atomic.
void Line::supersede_below(const BarrierFloor& floor) {
  u128 since[2] = {};
  auto is_plain = [](const Access& access) {
    return access.scope == (access.write ? kGpu : kWeak) && !access.deferred;
  };
  for (const Visit& visit : *this)
    if (is_plain(visit.access) && floor.includes(visit.access.epoch.agent) && !floor.covers(visit.access.epoch))
      since[visit.access.write] |= visit.bytes;
  for (const bool write : {false, true})
    supersede(since[write], [&](const Visit& visit) {
      return is_plain(visit.access) && visit.access.write == write && floor.covers(visit.access.epoch);
    });
}

// As in a cell, each byte keeps its oldest and its newest readers. An agent's visits in a row count as one.
void Line::forget_middle(size_t most_readers) {
  struct Stretch {
    Visit *first, *end;
    Bytes bytes;
    bool is_kept;
  } stretches[kLongestLog];
  int count = 0;
  for (Visit& visit : *this) {
    if (!count || stretches[count - 1].first->access.epoch.agent != visit.access.epoch.agent)
      stretches[count++] = {&visit, &visit, 0, false};
    Stretch& stretch = stretches[count - 1];
    stretch = {stretch.first, &visit + 1, stretch.bytes | visit.bytes, stretch.is_kept || visit.access.weak_write()};
  }
  Coverage oldest(most_readers / 2), newest(most_readers / 2);
  for (int i = 0; i < count; ++i) stretches[i].is_kept |= oldest.add(stretches[i].bytes);
  for (int i = count; i--;)
    if (!newest.add(stretches[i].bytes) && !stretches[i].is_kept)
      for (Visit* visit = stretches[i].first; visit != stretches[i].end; ++visit) visit->bytes = 0;
  drop_empty();
}

bool Line::make_room(const BarrierFloor& floor, size_t most_readers) {
  auto is_roomy = [&] { return count_ <= capacity_ / 2; };
  if (capacity_ >= 4) merge_repeats();
  if (!is_roomy() && count_ > most_readers) supersede_below(floor);
  if (!is_roomy() && count_ > most_readers) forget_middle(most_readers);
  if (is_roomy()) return true;
  if (capacity_ == kLongestLog) return count_ < kLongestLog * 7 / 8;
  // Where one warp has taken a small part of the line, its neighbours will come for the rest.
  const int capacity = capacity_ ? 2 * capacity_ : count_bytes(only_.bytes) <= int(kLineBytes / 4) ? 4 : 2;
  Visit* larger = logs.take(capacity);
  std::copy(begin(), end(), larger);
  if (capacity_) logs.give_back(spilled_, capacity_);
  spilled_ = larger;
  capacity_ = capacity;
  return true;
}

}  // namespace shmoo
