// A block of memory with its shadow: for every 4-byte cell, the accesses that a later one could race with.
#pragma once

#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <new>
#include <unordered_map>
#include <vector>

#include "clock.hpp"

namespace shadow {

enum class Space { kGlobal, kShared, kLocal, kGeneric, kReadOnly, kExtra };
enum Scope { kWeak, kCta, kCluster, kGpu, kScopes };

constexpr uint64_t kCellBytes = 4;

struct Access {
  Epoch epoch;
  uint32_t site : 21;
  uint32_t bytes : 4;  // which bytes of the cell
  uint32_t write : 1;
  uint32_t async_proxy : 1;
  uint32_t deferred : 1;  // made by an asynchronous operation, of either proxy
  uint32_t scope : 2;
  uint32_t is_volatile : 1;
  uint32_t observes : 1;  // a strong load, or an atomic whose result is used

  bool weak_write() const { return write && scope == kWeak; }
  bool same_sort(const Access& other) const {
    return write == other.write && async_proxy == other.async_proxy && scope == other.scope &&
           is_volatile == other.is_volatile;
  }
};

// The accesses of one cell. Neighbouring cells share a history until they differ.
struct History {
  uint32_t references;
  uint16_t size;
  uint16_t capacity;

  Access* begin() { return reinterpret_cast<Access*>(this + 1); }
  Access* end() { return begin() + size; }

  static History* make(size_t capacity) {
    void* memory = std::malloc(sizeof(History) + capacity * sizeof(Access));
    if (!memory) throw std::bad_alloc();
    return new (memory) History{0, 0, uint16_t(capacity)};
  }
  static void release(History* history, uint32_t references = 1) {
    if (history && !(history->references -= references)) std::free(history);
  }
};

class Region {
 public:
  Region(uint8_t* data, uint8_t* initialised, uint64_t size, uint64_t base, Space space)
      : data(data), initialised(initialised), size(size), base(base), space(space) {}
  Region(const Region&) = delete;
  virtual ~Region() { clear_history(); }

  static constexpr uint64_t kPageCells = 512;

  uint8_t* const data;
  uint8_t* const initialised;  // one byte, 0 or 1, for each byte
  const uint64_t size;
  const uint64_t base;
  const Space space;
  uint64_t first_valid = 0;  // shared memory starts with a part that the system reserves
  Epoch created;             // in a cluster: the start of its CTA, which every access must come after

  // What has been released through each cell, by the scope that it was released to.
  std::unordered_map<uint64_t, Clock> released;

  bool has_history() const { return space != Space::kLocal && space != Space::kReadOnly; }
  bool holds(uint64_t offset, uint64_t bytes) const {
    return offset >= first_valid && offset <= size && bytes <= size - offset;
  }

  // The cell's slot. Slots are contiguous up to the end of its page.
  History** cell(uint64_t index) {
    if (pages_.empty()) pages_.resize(size / kCellBytes / kPageCells + 1);
    auto& page = pages_[index / kPageCells];
    if (!page) page = std::make_unique<Page>();
    return &(*page)[index % kPageCells];
  }

  template <class Visit>
  void for_each_access(Visit&& visit) const {
    History* previous = nullptr;
    for (size_t p = 0; p < pages_.size(); ++p) {
      for (uint64_t i = 0; pages_[p] && i < kPageCells; ++i) {
        History* history = (*pages_[p])[i];
        if (!history || history == previous) continue;
        for (const Access& access : *history) visit((p * kPageCells + i) * kCellBytes, access);
        previous = history;
      }
    }
  }

  void forget_history(uint64_t offset, uint64_t bytes) {
    for (uint64_t i = offset / kCellBytes; i * kCellBytes < std::min(size, offset + bytes); ++i)
      if (!pages_.empty() && pages_[i / kPageCells]) History::release(std::exchange(*cell(i), nullptr));
  }

  void clear_history() {
    for (auto& page : pages_)
      if (page)
        for (History* history : *page) History::release(history);
    pages_.clear();
    released.clear();
  }

 private:
  using Page = std::array<History*, kPageCells>;
  std::vector<std::unique_ptr<Page>> pages_;
};

// The regions of global memory, by address. It does not own them.
class AddressMap {
 public:
  void add(Region* region) { regions_[region->base] = region; }
  void remove(Region* region) {
    regions_.erase(region->base);
    recent_ = nullptr;
  }

  Region* find(uint64_t address) {
    if (recent_ && address - recent_->base < recent_->size) return recent_;
    auto above = regions_.upper_bound(address);
    if (above == regions_.begin()) return nullptr;
    Region* region = std::prev(above)->second;
    return address - region->base < region->size ? recent_ = region : nullptr;
  }

 private:
  std::map<uint64_t, Region*> regions_;
  Region* recent_ = nullptr;
};

}  // namespace shadow
