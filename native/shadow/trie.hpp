// One time for each lane of each agent on a device, as a persistent trie whose leaves hold the 32 times of one agent.
// Tries share structure, and a join skips what is shared, so its cost follows what changed and not the size of the
// grid.
#pragma once

#include <array>
#include <utility>

#include "ops/row.hpp"

namespace shmoo {

using Time = u32;

// Some lanes of one agent (a warp, its cp.async queue, a CTA's start, or 32 async operations) at one time.
struct Epoch {
  u32 agent = 0;
  Mask lanes = 0;
  Time time = 0;
};

class Trie {
 public:
  Trie() = default;
  Trie(const Trie& other) : root_(retain(other.root_)) {}
  Trie(Trie&& other) noexcept : root_(std::exchange(other.root_, nullptr)) {}
  Trie& operator=(const Trie& other) {
    if (root_ != other.root_) release(std::exchange(root_, retain(other.root_)));
    return *this;
  }
  Trie& operator=(Trie&& other) noexcept {
    std::swap(root_, other.root_);
    return *this;
  }
  ~Trie() { release(root_); }

  bool operator==(const Trie& other) const { return root_ == other.root_; }

  // The lanes of the epoch that this clock has not yet heard of.
  Mask unknown(const Epoch& epoch) const {
    const Node* node = root_;
    if (node && height_for(epoch.agent) > node->height) node = nullptr;
    while (node && node->height) node = node->child[digit(epoch.agent, node->height)];
    if (!node) return epoch.lanes;
    if (epoch.lanes && !(epoch.lanes & (epoch.lanes - 1)))
      return epoch.lanes & ones_if(node->time[first_lane(epoch.lanes)] < epoch.time);
    return epoch.lanes & lanes_where([&](int lane) { return node->time[lane] < epoch.time; });
  }

  Trie join(const Trie& other) const;
  bool covers(const Trie& other) const;
  Trie with(const Epoch& epoch) const;

 private:
  static constexpr int kDigitBits = 4;
  static constexpr int kFanOut = 1 << kDigitBits;

  struct Node {
    u32 references;
    int height;  // 0 for a leaf
    union {
      Time time[kLanes];
      Node* child[kFanOut];
    };

    static void* operator new(size_t size);
    static void operator delete(void* node);
  };
  struct Algebra;

  explicit Trie(Node* owned) : root_(owned) {}

  static int height_for(u32 agent) { return agent ? (32 - __builtin_clz(agent) + kDigitBits - 1) / kDigitBits : 0; }
  static int digit(u32 agent, int height) { return (agent >> (kDigitBits * (height - 1))) % kFanOut; }

  static Node* retain(Node* node) {
    if (node) ++node->references;
    return node;
  }
  static void release(Node* node) {
    if (node && !--node->references) destroy(node);
  }
  static void destroy(Node* node);

  Node* root_ = nullptr;
};

}  // namespace shmoo
