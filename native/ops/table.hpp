// The ops that decoders ask for by name.
#pragma once

#include <string>
#include <unordered_map>
#include <utility>

#include "ops/op.hpp"
#include "ops/vector_width.hpp"

// Clang's `flatten` reaches only one call deep.
#if defined(__clang__) && __clang_major__ >= 15
#define SHMOO_INLINE_CALL [[clang::always_inline]]
#else
#define SHMOO_INLINE_CALL
#endif
// A result may be a source too, but no lane reads what another writes.
#if defined(__clang__)
#define SHMOO_LANES_ARE_APART _Pragma("clang loop vectorize(assume_safety)")
#else
#define SHMOO_LANES_ARE_APART _Pragma("GCC ivdep")
#endif

namespace shmoo {

// A lambda whose first parameter has this type is given `Op::options` there.
struct Options {
  u64 bits;

  SHMOO_INLINE u8 byte(int index) const { return u8(bits >> 8 * index); }
  SHMOO_INLINE u32 ones_if_set(int bit) const { return -u32(bits >> bit & 1); }
};

// A 64-bit value as it lies in its two rows. Work on these needs no shuffling of vectors.
struct Words {
  u32 low, high;
};

namespace lanewise {

// Where results wait if only some lanes are to get them, and how so many rows of each then get there.
// That is done in one place, since hundreds of ops would each take long to compile with it.
inline Row unmasked[2][2];
extern void (*const keep_lanes)(Registers& registers, const Op& op, Mask mask, int first_rows, int second_rows);

template <class Result>
struct RowsOfResults {
  static constexpr int kFirst = kRowsOf<Result>, kSecond = 0;
};
template <class First, class Second>
struct RowsOfResults<std::pair<First, Second>> {
  static constexpr int kFirst = kRowsOf<First>, kSecond = kRowsOf<Second>;
};

template <class Lambda, class Signature = decltype(&Lambda::operator())>
struct Adapter;

// Makes an op of a lambda from one lane's sources to its result, or to a pair of results.
template <class Lambda, class Result, class... Sources>
struct Adapter<Lambda, Result (Lambda::*)(Sources...) const> {
  static_assert(std::is_empty_v<Lambda>, "an op's lambda captures nothing");
  static inline const Lambda* lambda;
  static void remember(Lambda given) {
    static const Lambda kept = given;
    lambda = &kept;
  }
  static constexpr int kSkipped = (std::is_same_v<Sources, Options> + ... + 0);

  template <class Source, int kIndex>
  static SHMOO_INLINE Source source(const Row* const* rows, Options options, int lane) {
    if constexpr (std::is_same_v<Source, Options>) return options;
    else if constexpr (std::is_same_v<Source, Words>)
      return {rows[kIndex - kSkipped][0][lane], rows[kIndex - kSkipped][1][lane]};
    else return get<Source>(rows[kIndex - kSkipped], lane);
  }

  template <class T>
  static SHMOO_INLINE void keep(Row* const* rows, int lane, T value) {
    put(rows[0], lane, value);
  }
  static SHMOO_INLINE void keep(Row* const* rows, int lane, Words value) {
    rows[0][0][lane] = value.low;
    rows[0][1][lane] = value.high;
  }
  template <class First, class Second>
  static SHMOO_INLINE void keep(Row* const* rows, int lane, std::pair<First, Second> values) {
    keep(rows, lane, values.first);
    keep(rows + 1, lane, values.second);
  }

  template <size_t... kIndices>
  static SHMOO_INLINE Result call(const Row* const* sources, [[maybe_unused]] Options options, int lane,
                                  std::index_sequence<kIndices...>) {
    SHMOO_INLINE_CALL return (*lambda)(source<Sources, kIndices>(sources, options, lane)...);
  }

  static SHMOO_INLINE std::array<const Row*, 4> sources_of(const Registers& registers, const Op& op) {
    return {registers[op.sources[0]], registers[op.sources[1]], registers[op.sources[2]], registers[op.sources[3]]};
  }

  static SHMOO_INLINE void run(Registers& registers, const Op& op, Mask mask) {
    const auto sources = sources_of(registers, op);
    const Options options{op.options};
    const bool is_whole = mask == kAllLanes;
    Row* const results[] = {is_whole ? registers.own(op.results[0]) : unmasked[0],
                            is_whole ? registers.own(op.results[1]) : unmasked[1]};
    SHMOO_LANES_ARE_APART
    SHMOO_EACH_LANE(lane)
    keep(results, lane, call(sources.data(), options, lane, std::index_sequence_for<Sources...>()));
    if (!is_whole) keep_lanes(registers, op, mask, RowsOfResults<Result>::kFirst, RowsOfResults<Result>::kSecond);
  }

  static void run_each(Registers& registers, const Op& op, Mask mask) {
    const auto sources = sources_of(registers, op);
    const Options options{op.options};
    Row* const results[] = {registers.own(op.results[0]), registers.own(op.results[1])};
    for (; mask; mask &= mask - 1) {
      const int lane = first_lane(mask);
      keep(results, lane, call(sources.data(), options, lane, std::index_sequence_for<Sources...>()));
    }
  }
};

template <class Lambda>
using Of = Adapter<Lambda>;

}  // namespace lanewise

class OpTable {
 public:
  void add(const std::string& name, Run run);

  // The lambda runs for all 32 lanes, whatever the mask, so it must bear any bits.
  template <class Lambda>
  void lanewise(const std::string& name, Lambda lambda) {
    lanewise::Of<Lambda>::remember(lambda);
    // A row is only four vectors of 256 bits, and a third copy of every op would take long to compile.
    add(name, AtEachWidth<lanewise::Of<Lambda>::run>::pick_up_to_256());
  }

  // For what is rare or cannot be vectorised: it is compiled once, not for each vector width.
  template <class Lambda>
  void lane_by_lane(const std::string& name, Lambda lambda) {
    lanewise::Of<Lambda>::remember(lambda);
    add(name, lanewise::Of<Lambda>::run_each);
  }

  Run find(const std::string& name) const;  // null if there is none

 private:
  std::unordered_map<std::string, Run> runs_;
};

// Every op that needs nothing but registers.
void add_scalar_ops(OpTable& table);

}  // namespace shmoo
