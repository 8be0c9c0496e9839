#include "core/async_copies.hpp"

#include "core/memory_site.hpp"
#include "ops/table.hpp"

namespace shmoo {
namespace {

// Each lane copies as many bytes as the op's source says, and fills the rest with zeros.
void copy(Registers& registers, const Op& op, Mask mask) {
  Warp& warp = warp_of(registers);
  MemorySite &to = data_of<MemorySite>(op), &from = *to.source;
  const Row& lengths = *warp[op.sources[0]];
  const u32 size = to.bytes;
  warp.cta.is_watched = true;
  warp.threads.detector.begin_instruction();
  Spots targets(warp, to, mask, true);
  AsyncCopies::Batch& batch = warp.copies.issue(size);
  auto access = [&](const MemorySite& site, Mask lanes, bool write) {
    return site.access({warp.threads.copy_agent, lanes, batch.number}, write, true);
  };
  auto unlogged = [&](MemorySite& site, Mask lanes, bool write) {
    const Span span = lanes ? find_span(warp, site, lanes, write) : Span();
    const Effect effect = write ? Effect::kWrite : Effect::kRead;
    return span.region ? log_access(warp, span, site.footprint, access(site, lanes, write), effect, size) : lanes;
  };
  const Mask whole = targets.good & lanes_where([&](int lane) { return lengths[lane] >= size; });
  const Mask unlogged_reads = unlogged(from, whole, false) | ~whole, unlogged_writes = unlogged(to, targets.good, true);
  std::vector<std::pair<int, u64>> bad_sources;
  batch.lanes = targets.good;
  for_each_lane(targets.good, [&](int lane) {
    const Spot& target = targets[lane];
    const u64 length = std::min(lengths[lane], size), address = from.address_of(warp, lane);
    const Spot source = length && !(address & (size - 1)) ? resolve(warp, from.space, address, lane, length) : Spot();
    batch.targets[lane] = target.region->data + target.offset;
    std::memset(batch.bytes[lane], 0, sizeof batch.bytes[lane]);
    if (!source.region || length < size) target.region->set_written(target.offset, size, true);
    if (source.region) {
      std::memcpy(batch.bytes[lane], source.region->data + source.offset, length);
      target.region->copy_written_from(target.offset, *source.region, source.offset, length);
      if (unlogged_reads >> lane & 1) record_exactly(warp, source, length, access(from, 1u << lane, false));
    } else if (length) {
      bad_sources.emplace_back(lane, address);
    }
    if (unlogged_writes >> lane & 1) record_exactly(warp, target, size, access(to, 1u << lane, true));
  });
  warp.grid.tell_conflicts(warp);
  for (const auto& [lane, address] : bad_sources)
    warp.grid.host.bad_address(warp, from, address % size ? AddressFault::kMisaligned : AddressFault::kStray,
                               1u << lane, address, false);
  targets.tell_faults();
}

void commit_group(Registers& registers, const Op&, Mask mask) { warp_of(registers).copies.commit(mask); }

// Its options are the number of groups that may stay pending.
void wait(Registers& registers, const Op& op, Mask mask) {
  Warp& warp = warp_of(registers);
  warp.copies.wait(warp.threads, mask, op.options);
}

template <class Items>
void drop_spent(Items& items) {
  items.erase(std::remove_if(items.begin(), items.end(), [](const auto& item) { return !item.lanes; }), items.end());
}

}  // namespace

AsyncCopies::Batch& AsyncCopies::issue(u32 size) {
  if (size > sizeof(Batch::bytes[0])) throw std::invalid_argument("cp.async copies at most 16 bytes");
  Batch& batch = batches_.emplace_back();
  batch.number = ++issued_;
  batch.size = size;
  return batch;
}

void AsyncCopies::wait(Threads& threads, Mask mask, size_t pending) {
  for (const Group& group : groups_) {
    if (!(group.lanes & mask) || !(mask & ~group.lanes)) continue;
    const Mask members = mask & group.lanes;  // these count one group more than the others
    wait(threads, members, pending);
    return wait(threads, mask & ~members, pending);
  }
  Time up_to = 0;
  size_t newer = 0;
  for (auto group = groups_.rbegin(); group != groups_.rend(); ++group) {
    if (!(group->lanes & mask) || newer++ < pending) continue;
    up_to = std::max(up_to, group->up_to);
    group->lanes &= ~mask;
  }
  drop_spent(groups_);
  if (!up_to) return;
  land(mask, up_to);
  threads.learn_copies(mask, up_to);
}

void AsyncCopies::land(Mask mask, Time up_to) {
  for (Batch& batch : batches_) {
    if (batch.number > up_to) break;
    for_each_lane(batch.lanes & mask,
                  [&](int lane) { std::memcpy(batch.targets[lane], batch.bytes[lane], batch.size); });
    batch.lanes &= ~mask;
  }
  drop_spent(batches_);
}

void add_async_copy_ops(OpTable& table) {
  table.add("async_copy", copy);
  table.add("commit_copies", commit_group);
  table.add("wait_for_copies", wait);
}

}  // namespace shmoo
