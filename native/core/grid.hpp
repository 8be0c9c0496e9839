// A launch: its clusters, their CTAs, and the rounds in which warps take turns.
#pragma once

#include <optional>
#include <set>

#include "core/barrier.hpp"
#include "core/load_run.hpp"
#include "core/warp.hpp"

namespace shmoo {

// Generic addresses of on-chip memory lie in these windows. A shared address has its CTA's rank above its offset.
constexpr u64 kSharedWindow = 0x3000'0000'0000, kLocalWindow = 0x3100'0000'0000, kWindowSize = 1ull << 32;
constexpr int kRankShift = 24;

using Dim3 = std::array<u32, 3>;

struct Shape {
  Dim3 clusters, cluster, block;
  u32 shared_bytes, reserved_shared_bytes;
  bool uses_reserved_shared;
  u32 sm_count;
};

// Indices into Cta::values. Each of the first three is followed by its y and z.
enum CtaValue { kCtaIndex = 0, kClusterIndex = 3, kIndexInCluster = 6, kRank = 9, kSm, kSharedBase, kCtaValues };

struct Cta {
  Cta(Cluster& cluster, u32 rank);
  Cta(const Cta&) = delete;
  void start();
  void lanes_exited(Warp& warp, Mask mask);

  Cluster& cluster;
  Grid& grid;
  const u32 rank;
  u64 number = 0;  // in order of launch
  std::array<u32, kCtaValues> values;
  OwnedRegion shared;
  CommonPast past;
  std::vector<std::unique_ptr<Warp>> warps;
  std::vector<Threads*> threads;
  u32 live_warps = 0, open_barriers = 0;
  std::array<BarrierRound, kNamedBarriers> barriers;
  // What its threads knew when they exited is kept only if someone else may use its shared memory.
  bool is_watched = false;
  Clock start_clock, exit_clock;
};

// CTAs that run together. A launch without clusters has clusters of one.
struct Cluster : std::enable_shared_from_this<Cluster> {
  explicit Cluster(Grid& grid);
  Cluster(const Cluster&) = delete;
  void start(u64 number);

  Grid& grid;
  u64 number = 0;
  std::vector<std::unique_ptr<Cta>> ctas;
  u32 live_ctas = 0;
  bool has_ended = false;
  bool is_adopted = false;  // Python has seen it, so it hears of its exits, and its storage is not used again
};

class Shuffle;

class Grid {
 public:
  // Why `run` has returned.
  enum class Pause { kFinished, kStalled, kBusy, kSliceOver };

  Grid(Host& host, Detector& detector, Code& kernel, const Shape& shape, Region& parameters, std::vector<u64> values);

  // Run rounds until about so many instructions have run, or Python has something to decide.
  Pause run(u64 slice);
  std::optional<u64> take_cluster();
  bool admit();
  bool has_skipped(const Code& code, u32 position, u32 index);
  void tell_conflicts(Warp& warp);

  Host& host;
  Detector& detector;
  Code& kernel;
  const Shape shape;
  Region& parameters;
  const std::vector<u64> values;                   // of the special registers that the whole launch shares
  std::vector<std::array<Row, 3>> thread_indices;  // by warp

  std::vector<std::shared_ptr<Cluster>> resident;
  u64 next_cluster = 0;
  std::shared_ptr<Shuffle> shuffle;  // none under the usual schedule
  const u64 cluster_count;
  Warp* turn = nullptr;  // the warp whose turn it is
  LoadRun load_run;      // of that warp
  u64 instructions = 0;
  u64 changes = 0;                   // grows whenever something happens that a polling thread could notice
  u64 now = 0;                       // nanoseconds
  std::optional<u64> stalled_at;     // the count of changes, while Python waits for a stall to end
  bool polls_global_memory = false;  // some thread may be waiting for a CTA that has not started
  u32 quiet_spells = 0;              // busy spells in a row in which nothing changed
  std::set<u32> spinning_sites;
  std::set<std::pair<u32, u32>> padding_stores;  // told of once for each load and store

 private:
  bool run_round();
  bool admit_enough();
  bool give_turns(Cluster& cluster);
  bool give_turn(Warp& warp, int length);
  void finish(Cluster& cluster);

  u64 rounds_ = 0, changes_at_last_spell_ = 0;
  std::shared_ptr<Cluster> spare_;
  std::map<std::tuple<const Code*, u32, u32>, bool> skips_;
};

}  // namespace shmoo
