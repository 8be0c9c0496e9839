// A warpgroup's wgmmas: the registers that they hold, what was written since the fence, their reads and products.
//
// A wgmma is computed when it completes, which is as late as possible, into the frames that issued it.
#pragma once

#include <deque>
#include <functional>

#include "core/async_op.hpp"
#include "matrix/fragment.hpp"
#include "matrix/sums.hpp"

namespace shmoo {

// What is fixed about a wgmma instruction.
struct Wgmma {
  Summation summation;
  Fragment d, a;  // A has no registers if it is in shared memory
  Operand a_descriptor, b_descriptor, accumulates;
};

// Takes the place of the plain product: it adds that of A and B to D.
using Multiply = std::function<void(const Tiles& a, const Tiles& b, Tiles& d)>;

// An operand in shared memory.
struct SharedMatrix {
  std::shared_ptr<Layout> layout;
  std::vector<Spread> reads;  // of the whole group, or of each warp
};

// A register of a wgmma that has been written since the fence.
struct LateWrite {
  u32 warp;  // within the group
  bool is_accumulator;
  u32 site;       // where its value was computed, or where an older value was spread over several registers
  bool by_wgmma;  // of another shape, or for another operand
  bool is_zero, is_from_stack;
};

struct Inspection {
  u64 a_descriptor = 0, b_descriptor = 0;  // the first thread's
  bool descriptors_differ = false;
  bool adds_to_unwritten = false;
  std::vector<LateWrite> late_writes;
};

class Warpgroup {
 public:
  static constexpr int kWarps = 4;

  explicit Warpgroup(const std::array<Warp*, kWarps>& warps) : warps_(warps) {}

  void fence();
  Inspection inspect(const Wgmma& wgmma) const;
  // They are numbered from 1, and so are their holds. Returns the first unwritten address of each read that has one.
  std::vector<s64> issue(std::shared_ptr<Wgmma> wgmma, std::shared_ptr<AsyncOp> op, const SharedMatrix* a,
                         const SharedMatrix& b, Multiply multiply);
  // Each of these also covers all that were issued before.
  void compute(u32 number);
  void retire(u32 number);  // the warps have waited for it

 private:
  // One call of a function. Its frame goes on to serve others.
  struct Activation {
    Frame* frame = nullptr;
    u32 number = 0;

    bool lasts() const { return frame && frame->activations == number; }
    bool operator==(const Activation& other) const { return frame == other.frame && number == other.number; }
  };
  struct Fence {
    Activation activation;
    u32 time = 0;
  };
  struct Pending {
    std::shared_ptr<Wgmma> wgmma;
    std::shared_ptr<Layout> a, b;
    std::vector<Row> a_rows;
    bool accumulates;
    std::array<Activation, kWarps> issuers;
    Multiply multiply;
  };
  // An accumulator that is out of its registers, while the wgmmas that complete together add to it.
  struct Taken {
    std::shared_ptr<Wgmma> first;
    std::array<Activation, kWarps> issuers;
    Tiles sums;
  };

  void find_late_writes(u32 warp, const Fragment& fragment, bool is_accumulator, std::vector<LateWrite>& found) const;
  std::vector<s64> declare_reads(const AsyncOp& op, const SharedMatrix* a, const SharedMatrix& b) const;
  void run(const Pending& pending);
  Tiles& take_out(const Pending& pending);
  void put_back();

  const std::array<Warp*, kWarps> warps_;
  std::array<Fence, kWarps> fences_;
  std::deque<Pending> pending_;
  std::deque<std::shared_ptr<AsyncOp>> unretired_;
  std::array<Taken, 8> taken_;
  size_t taken_count_ = 0;
  u32 issued_ = 0;
};

}  // namespace shmoo
