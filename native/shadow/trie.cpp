#include "shadow/trie.hpp"

#include <algorithm>
#include <functional>
#include <memory>

namespace shmoo {

#if defined(__SANITIZE_ADDRESS__)
void* Trie::Node::operator new(size_t size) { return ::operator new(size); }
void Trie::Node::operator delete(void* node) { ::operator delete(node); }
#else
// Nodes come and go in bursts that overflow malloc's own quick lists.
static void* spare_nodes = nullptr;
void* Trie::Node::operator new(size_t size) {
  return spare_nodes ? std::exchange(spare_nodes, *static_cast<void**>(spare_nodes)) : ::operator new(size);
}
void Trie::Node::operator delete(void* node) { spare_nodes = ::new (node) void*(spare_nodes); }
#endif

void Trie::destroy(Node* node) {
  if (node->height)
    for (Node* child : node->child) release(child);
  delete node;
}

struct Trie::Algebra {
  // A lower tree stands for the leftmost part of a higher one.
  static Node* child_of(Node* node, int height, int index) {
    if (!node) return nullptr;
    if (node->height == height) return node->child[index];
    return index == 0 ? node : nullptr;
  }

  static bool covers(Node* a, Node* b) {
    if (a == b || !b) return true;
    if (!a) return false;
    int height = std::max(a->height, b->height);
    if (!height) return std::equal(a->time, a->time + kLanes, b->time, [](Time x, Time y) { return x >= y; });
    for (int i = 0; i < kFanOut; ++i)
      if (!covers(child_of(a, height, i), child_of(b, height, i))) return false;
    return true;
  }

  static Node* lifted(Node* node, int height) {
    if (!node || node->height == height) return retain(node);
    Node* parent = new Node{1, height, {}};
    parent->child[0] = lifted(node, height - 1);
    return parent;
  }

  static Node* join(Node* a, Node* b) { return join(a, b, std::max(a ? a->height : 0, b ? b->height : 0)); }

  static Node* join(Node* a, Node* b, int height) {
    if (a == b || !b) return lifted(a, height);
    if (!a) return lifted(b, height);
    if (!height) return merge(a, b, height);
    if (const Joined* known = memory_of(a, b); known && known->a == a && known->b == b && known->height == height)
      return retain(known->result);
    const u64 before = merges_;
    Node* const result = merge(a, b, height);
    if (merges_ - before >= kCostlyMerges) remember({a, b, result, height});
    return result;
  }

  // In a look-back scan each thread hears of all earlier CTAs by a chain of its own, and every CTA's barrier joins
  // those same pasts again. So costly joins are remembered. An entry keeps its nodes alive, and so their addresses.
  struct Joined {
    Node *a, *b, *result;
    int height;
  };
  static constexpr int kMemoryBits = 16, kCostlyMerges = 12;
  static inline std::unique_ptr<Joined[]> memory_;
  static inline u64 merges_ = 0;

  static Joined* memory_of(const Node* a, const Node* b) {
    const u64 hash = (bit_cast<u64>(a) * 0x9E3779B97F4A7C15 ^ bit_cast<u64>(b)) * 0xD6E8FEB86659FD93;
    return memory_ ? &memory_[hash >> (64 - kMemoryBits)] : nullptr;
  }

  static void remember(const Joined& joined) {
    if (!memory_) memory_ = std::make_unique<Joined[]>(1 << kMemoryBits);
    for (Node* node : {joined.a, joined.b, joined.result}) retain(node);
    const Joined old = std::exchange(*memory_of(joined.a, joined.b), joined);
    for (Node* node : {old.a, old.b, old.result}) release(node);
  }

  static Node* merge(Node* a, Node* b, int height) {
    ++merges_;
    Node merged{1, height, {}};
    bool is_a = a->height == height, is_b = b->height == height;
    if (height) {
      for (int i = 0; i < kFanOut; ++i) {
        Node *left = child_of(a, height, i), *right = child_of(b, height, i);
        if (!left && !right) continue;
        merged.child[i] = join(left, right, height - 1);
        // Two equal subtrees are merged into one, so that the next join finds them shared.
        is_a = is_a && (merged.child[i] == left || adopt(a, i, merged.child[i]));
        is_b = is_b && (merged.child[i] == right || adopt(b, i, merged.child[i]));
      }
    } else {
      for (int lane = 0; lane < kLanes; ++lane) merged.time[lane] = std::max(a->time[lane], b->time[lane]);
      is_a = std::equal(a->time, a->time + kLanes, merged.time);
      is_b = std::equal(b->time, b->time + kLanes, merged.time);
    }
    if (!is_a && !is_b) return new Node(merged);
    if (height)
      for (Node* child : merged.child) release(child);
    return retain(is_a && is_b ? std::min(a, b, std::less<>()) : is_a ? a : b);
  }

  // Swap a child for an equal one. This changes no clock's value, so it is safe in a shared node.
  static bool adopt(Node* parent, int index, Node* equal) {
    Node* old = parent->child[index];
    if (!old || std::memcmp(old->time, equal->time, sizeof old->time)) return false;
    parent->child[index] = retain(equal);
    release(old);
    return true;
  }

  static Node* with(Node* node, int height, u32 agent, const Row& times) {
    Node* copy = new Node{1, height, {}};
    if (!height) {
      for (int lane = 0; lane < kLanes; ++lane) copy->time[lane] = std::max(node ? node->time[lane] : 0, times[lane]);
      return copy;
    }
    for (int i = 0; i < kFanOut; ++i) {
      Node* child = child_of(node, height, i);
      if (i == digit(agent, height)) copy->child[i] = with(child, height - 1, agent, times);
      else if (child) copy->child[i] = lifted(child, height - 1);
    }
    return copy;
  }
};

Trie Trie::join(const Trie& other) const { return Trie(Algebra::join(root_, other.root_)); }
bool Trie::covers(const Trie& other) const { return Algebra::covers(root_, other.root_); }

Trie Trie::with(const Epoch& epoch) const {
  Row times;
  SHMOO_EACH_LANE(lane) times[lane] = epoch.time & ones_if(epoch.lanes & kLaneBits[lane]);
  return Trie(Algebra::with(root_, std::max(height_for(epoch.agent), root_ ? root_->height : 0), epoch.agent, times));
}

}  // namespace shmoo
