#include "core/grid.hpp"

#include <stdexcept>

#include "core/shuffle.hpp"

namespace shmoo {
namespace {

constexpr u64 kRoundsPerSpell = 32;  // how long running warps can put off what would otherwise wait for a stall

u64 volume(const Dim3& shape) { return u64(shape[0]) * shape[1] * shape[2]; }

Dim3 unflatten(u64 index, const Dim3& shape) {
  if (index < shape[0]) return {u32(index), 0, 0};
  return {u32(index % shape[0]), u32(index / shape[0] % shape[1]), u32(index / shape[0] / shape[1])};
}

}  // namespace

Cta::Cta(Cluster& cluster, u32 rank)
    : cluster(cluster),
      grid(cluster.grid),
      rank(rank),
      shared(grid.shape.shared_bytes, u64(rank) << kRankShift, Space::kShared) {
  if (!grid.shape.uses_reserved_shared) shared.first_valid = grid.shape.reserved_shared_bytes;
  std::memset(shared.data, kPoison, shared.first_valid);
  const u32 count = volume(grid.shape.block);
  for (u32 first = 0; first < count; first += kLanes) {
    warps.push_back(
        std::make_unique<Warp>(*this, first / kLanes, kAllLanes >> (kLanes - std::min<u32>(kLanes, count - first))));
    threads.push_back(&warps.back()->threads);
  }
}

void Cta::start() {
  const Shape& shape = grid.shape;
  shared.cta = number = cluster.number * cluster.ctas.size() + rank;
  const Dim3 outer = unflatten(cluster.number, shape.clusters), inner = unflatten(rank, shape.cluster);
  for (int axis = 0; axis < 3; ++axis) {
    values[kCtaIndex + axis] = outer[axis] * shape.cluster[axis] + inner[axis];
    values[kClusterIndex + axis] = outer[axis];
    values[kIndexInCluster + axis] = inner[axis];
  }
  values[kRank] = rank;
  values[kSm] = number % shape.sm_count;
  values[kSharedBase] = shared.base;

  shared.make_fresh();
  if (shape.uses_reserved_shared) {
    std::memset(shared.data, 0, shape.reserved_shared_bytes);
    shared.set_written(0, shape.reserved_shared_bytes, true);
  }
  const u32 first_agent = grid.detector.new_team(warps.size(), number, cluster.number);
  past.start(first_agent, warps.size());
  for (auto& warp : warps) warp->start();
  live_warps = warps.size();
  if (std::exchange(open_barriers, 0)) barriers = {};
  if (std::exchange(is_watched, cluster.ctas.size() > 1)) exit_clock = Clock();
  if (!is_watched) return;
  // Its start is an event that its own threads know of, and that its peers must hear of.
  shared.created = {u32(first_agent + 2 * warps.size()), 1, 1};
  start_clock = Clock().with(shared.created);
  for (auto& warp : warps) warp->threads.acquire(warp->live, start_clock);
}

void Cta::lanes_exited(Warp& warp, Mask mask) {
  if (is_watched) exit_clock = exit_clock.join(warp.threads.release(mask));
  live_warps -= !warp.live;
  cluster.live_ctas -= !live_warps;
  recount_barriers(*this);
  if (cluster.is_adopted) grid.host.lanes_exited(warp, mask);
}

Cluster::Cluster(Grid& grid) : grid(grid) {
  for (u32 rank = 0; rank < volume(grid.shape.cluster); ++rank) ctas.push_back(std::make_unique<Cta>(*this, rank));
}

void Cluster::start(u64 cluster_number) {
  number = cluster_number;
  live_ctas = ctas.size();
  for (auto& cta : ctas) cta->start();
}

Grid::Grid(Host& host, Detector& detector, Code& kernel, const Shape& shape, Region& parameters,
           std::vector<u64> values)
    : host(host),
      detector(detector),
      kernel(kernel),
      shape(shape),
      parameters(parameters),
      values(std::move(values)),
      cluster_count(volume(shape.clusters)) {
  const u64 threads = volume(shape.block), ctas = volume(shape.cluster);
  if (!threads || threads > kLanes * kLanes || !ctas || ctas > kLanes || !shape.sm_count ||
      shape.shared_bytes < shape.reserved_shared_bytes || shape.shared_bytes >> kRankShift)
    throw std::invalid_argument("no GPU can launch this shape");
  thread_indices.resize((threads + kLanes - 1) / kLanes);
  for (u32 thread = 0; thread < thread_indices.size() * kLanes; ++thread)
    for (int axis = 0; axis < 3; ++axis)
      thread_indices[thread / kLanes][axis][thread % kLanes] = unflatten(thread, shape.block)[axis] % shape.block[axis];
}

std::optional<u64> Grid::take_cluster() {
  if (next_cluster == cluster_count) return std::nullopt;
  return shuffle ? shuffle->cluster_at(next_cluster++, cluster_count) : next_cluster++;
}

bool Grid::admit() {
  const std::optional<u64> number = take_cluster();
  if (number) resident.emplace_back(spare_ ? std::move(spare_) : std::make_shared<Cluster>(*this))->start(*number);
  return bool(number);
}

bool Grid::admit_enough() {
  while (resident.size() < (shuffle ? shuffle->clusters_together() : 1) && admit()) continue;
  return !resident.empty();
}

bool Grid::has_skipped(const Code& code, u32 position, u32 index) {
  auto [entry, is_new] = skips_.try_emplace({&code, position, index});
  if (is_new) entry->second = host.has_skipped(code, position, index);
  return entry->second;
}

void Grid::tell_conflicts(Warp& warp) {
  for (const Conflict& conflict : std::exchange(detector.conflicts, {})) host.conflict(warp, conflict);
}

bool Grid::give_turn(Warp& warp, int length) {
  turn = &warp;
  const u64 before = changes;
  const bool moved = warp.take_turn(length);
  load_run.close();
  if (stalled_at && changes != *stalled_at) host.stall_ended(warp, before == *std::exchange(stalled_at, std::nullopt));
  turn = nullptr;
  return moved;
}

bool Grid::give_turns(Cluster& cluster) {
  bool ran = false;
  if (!shuffle) {
    for (auto& cta : cluster.ctas)
      for (auto& warp : cta->warps)
        if (warp->live) ran |= give_turn(*warp, kTurn);
    return ran;
  }
  for (Warp* warp : shuffle->warps_in_turn(cluster))
    if (warp->live) ran |= give_turn(*warp, shuffle->turn_of(*warp));
  if (cluster.is_adopted && shuffle->completes_early()) ran |= host.cluster_idles(cluster);
  return ran;
}

// A CTA's shared memory goes with it, so every use by others must come before its exit.
void Grid::finish(Cluster& cluster) {
  while (cluster.is_adopted && host.cluster_idles(cluster)) continue;
  for (auto& cta : cluster.ctas)
    if (cta->is_watched)
      for (const Conflict& conflict : detector.unfinished(cta->shared, cta->exit_clock))
        host.unfinished(*cta, conflict);
  if (cluster.is_adopted) host.cluster_ends(cluster);
  else spare_ = cluster.shared_from_this();
}

bool Grid::run_round() {
  bool moved = false, any_ended = false;
  for (auto& cluster : resident) {
    const bool ran = give_turns(*cluster);
    if (!cluster->live_ctas) finish(*cluster), any_ended = true;
    moved |= ran || (cluster->is_adopted && host.cluster_idles(*cluster));
  }
  auto has_ended = [](const auto& cluster) { return !cluster->live_ctas; };
  if (any_ended) resident.erase(std::remove_if(resident.begin(), resident.end(), has_ended), resident.end());
  return moved;
}

Grid::Pause Grid::run(u64 slice) {
  const u64 end = instructions + slice;
  auto is_adopted = [](const auto& cluster) { return cluster->is_adopted; };
  for (u64 rounds = 0; admit_enough();) {
    ++rounds_;
    if (!run_round()) return Pause::kStalled;
    if (rounds_ % kRoundsPerSpell == 0) {
      quiet_spells = std::exchange(changes_at_last_spell_, changes) == changes ? quiet_spells + 1 : 0;
      if (quiet_spells || polls_global_memory || std::any_of(resident.begin(), resident.end(), is_adopted))
        return Pause::kBusy;
    }
    if (instructions + ++rounds > end) return Pause::kSliceOver;
  }
  return Pause::kFinished;
}

}  // namespace shmoo
