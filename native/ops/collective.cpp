// Ops in which the lanes of a warp exchange values. The mask is the group that has met.
#include <functional>

#include "ops/families.hpp"
#include "ops/floats.hpp"
#include "ops/integers.hpp"

namespace shmoo {
namespace {

enum class ShuffleMode { kUp, kDown, kButterfly, kIndex };

template <ShuffleMode kMode>
SHMOO_INLINE void shuffle(Registers& registers, const Op& op, Mask group) {
  const Row &values = *registers[op.sources[0]], &offsets = *registers[op.sources[1]],
            &controls = *registers[op.sources[2]];
  Row sources, in_range, results;
  SHMOO_EACH_LANE(lane) {
    const s32 own = s32(kLaneNumbers[lane]), offset = offsets[lane] & 31, segment_bits = controls[lane] >> 8 & 31;
    const s32 first = own & segment_bits, bound = first | (s32(controls[lane] & 31) & ~segment_bits);
    const s32 source = kMode == ShuffleMode::kUp          ? own - offset
                       : kMode == ShuffleMode::kDown      ? own + offset
                       : kMode == ShuffleMode::kButterfly ? own ^ offset
                                                          : first | (offset & ~segment_bits);
    const bool is_in_range = kMode == ShuffleMode::kUp ? source >= bound : source <= bound;
    in_range[lane] = ones_if(is_in_range);
    sources[lane] = is_in_range ? source : own;
  }
  SHMOO_EACH_LANE(lane) results[lane] = values[sources[lane]];
  assign(*registers[op.results[0]], results, group);
  assign(*registers[op.results[1]], in_range, group);
}

enum class Vote { kBallot, kAll, kAny, kUniform };

// The options are what stands for true.
template <Vote kMode>
SHMOO_INLINE void vote(Registers& registers, const Op& op, Mask group) {
  const Mask ayes = mask_of(*registers[op.sources[0]]) & group;
  const bool carried = kMode == Vote::kAll ? ayes == group : kMode == Vote::kAny ? ayes != 0 : ayes == group || !ayes;
  assign(*registers[op.results[0]], splat(kMode == Vote::kBallot ? ayes : ones_if(carried) & u32(op.options)), group);
}

// The options are set for match.all.
template <class T>
SHMOO_INLINE void match(Registers& registers, const Op& op, Mask group) {
  const Row* values = registers[op.sources[0]];
  Row peers{};
  for (Mask left = group; left;) {
    const T value = get<T>(values, first_lane(left));
    const Mask same = lanes_where([&](int lane) { return get<T>(values, lane) == value; }) & group;
    for_each_lane(same, [&](int lane) { peers[lane] = same; });
    left &= ~same;
  }
  const bool unanimous = peers[first_lane(group)] == group;
  assign(*registers[op.results[0]], op.options && !unanimous ? Row{} : peers, group);
  assign(*registers[op.results[1]], splat(ones_if(unanimous)), group);
}

template <class T, class Combine>
SHMOO_INLINE T total_of(const Row* values, Mask group, Combine combine) {
  T total = get<T>(values, first_lane(group));
  for_each_lane(group & (group - 1), [&](int lane) { total = combine(total, get<T>(values, lane)); });
  return total;
}

template <class T, class Combine>
void reduce(Registers& registers, const Op& op, Mask group) {
  assign(*registers[op.results[0]], splat(u32(total_of<T>(registers[op.sources[0]], group, Combine()))), group);
}

template <bool kIsMin>
struct Extreme {
  template <class T>
  T operator()(T a, T b) const {
    return kIsMin ? std::min(a, b) : std::max(a, b);
  }
};

// The option bits 0 and 1 are .abs and .NaN.
template <bool kIsMin>
void reduce_floats(Registers& registers, const Op& op, Mask group) {
  const auto choose = [&](float a, float b) {
    if (op.options & 2 && std::isunordered(a, b)) return NAN;
    return op.options & 1 ? extreme(kIsMin, std::fabs(a), std::fabs(b)) : extreme(kIsMin, a, b);
  };
  const float total = total_of<float>(registers[op.sources[0]], group, choose);
  assign(*registers[op.results[0]], splat(canonical(choose(total, total))), group);
}

// The specification leaves the choice open; Hopper elects the lowest lane.
SHMOO_INLINE void elect(Registers& registers, const Op& op, Mask group) {
  const u32 leader = first_lane(group);
  Row elected;
  SHMOO_EACH_LANE(lane) elected[lane] = ones_if(kLaneNumbers[lane] == leader);
  assign(*registers[op.results[0]], splat(leader), group);
  assign(*registers[op.results[1]], elected, group);
}

SHMOO_INLINE void active_mask(Registers& registers, const Op& op, Mask mask) {
  assign(*registers[op.results[0]], splat(mask), mask);
}

}  // namespace

void add_collective_ops(OpTable& table) {
  table.add("shfl.up", widest<shuffle<ShuffleMode::kUp>>());
  table.add("shfl.down", widest<shuffle<ShuffleMode::kDown>>());
  table.add("shfl.bfly", widest<shuffle<ShuffleMode::kButterfly>>());
  table.add("shfl.idx", widest<shuffle<ShuffleMode::kIndex>>());
  table.add("vote.ballot", widest<vote<Vote::kBallot>>());
  table.add("vote.all", widest<vote<Vote::kAll>>());
  table.add("vote.any", widest<vote<Vote::kAny>>());
  table.add("vote.uni", widest<vote<Vote::kUniform>>());
  table.add("match.b32", widest<match<u32>>());
  table.add("match.b64", widest<match<u64>>());
  table.add("redux.add", reduce<u32, std::plus<>>);
  table.add("redux.and", reduce<u32, std::bit_and<>>);
  table.add("redux.or", reduce<u32, std::bit_or<>>);
  table.add("redux.xor", reduce<u32, std::bit_xor<>>);
  table.add("redux.min.u32", reduce<u32, Extreme<true>>);
  table.add("redux.max.u32", reduce<u32, Extreme<false>>);
  table.add("redux.min.s32", reduce<s32, Extreme<true>>);
  table.add("redux.max.s32", reduce<s32, Extreme<false>>);
  table.add("redux.min.f32", reduce_floats<true>);
  table.add("redux.max.f32", reduce_floats<false>);
  table.add("elect", widest<elect>());
  table.add("activemask", widest<active_mask>());
}

}  // namespace shmoo
