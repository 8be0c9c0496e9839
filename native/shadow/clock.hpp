// Vector clocks over every thread and asynchronous operation on a device.
#pragma once

#include <algorithm>

#include "shadow/trie.hpp"

namespace shmoo {

// The senses in which an access can be known to lie in the past.
enum View {
  kExecuted,      // through any synchronisation, even a relaxed barrier, which orders no memory
  kSequenced,     // ... that orders memory, or any flag in global memory, fenced or not
  kOrdered,       // ... and the flag was released
  kAcquired,      // ... and the reader also acquired
  kFirm,          // ... and it took no shuffle or vote, and no mbarrier operation of too narrow a scope
  kFencedShared,  // ordered, and a proxy fence for shared memory lies between
  kFencedGlobal,
  kViews
};

struct Clock {
  std::array<Trie, kViews> views;

  // Out of line, since clocks are copied and dropped in very many places.
  Clock() = default;
  Clock(const Clock& other);
  Clock(Clock&& other) noexcept = default;
  Clock& operator=(const Clock& other);
  Clock& operator=(Clock&& other) noexcept = default;
  ~Clock();

  bool operator==(const Clock& other) const { return views == other.views; }

  Clock join(const Clock& other) const;
  // This clock, having also heard of an epoch.
  Clock with(const Epoch& epoch, View strongest = kFirm) const;
  // What a weaker kind of synchronisation hands on of it.
  Clock up_to(View strongest) const;
  // As if all that it knows to have run were ordered too.
  Clock trusting_execution() const;

  Mask unknown(const Epoch& epoch, View view) const { return views[view].unknown(epoch); }
};

// Those of several warps that act together.
struct Clocks {
  const Clock* first;
  size_t count;

  const Clock* begin() const { return first; }
  const Clock* end() const { return first + count; }
};

}  // namespace shmoo
