// A row holds 32 bits for each lane of a warp. Every register is made of rows.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

#define SHMOO_INLINE inline __attribute__((always_inline))
// Compilers vectorise this loop, but not once they have unrolled it.
#define SHMOO_EACH_LANE(lane) _Pragma("GCC unroll 4") for (int lane = 0; lane < ::shmoo::kLanes; ++lane)

namespace shmoo {

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using u128 = unsigned __int128;
using s8 = int8_t;
using s16 = int16_t;
using s32 = int32_t;
using s64 = int64_t;

constexpr int kLanes = 32;
using Mask = u32;  // bit i stands for lane i
constexpr Mask kAllLanes = ~0u;

struct alignas(64) Row {
  u32 lanes[kLanes];

  constexpr u32& operator[](int lane) { return lanes[lane]; }
  constexpr u32 operator[](int lane) const { return lanes[lane]; }
};

template <class Value>
constexpr Row make_row(Value value) {
  Row row{};
  for (int lane = 0; lane < kLanes; ++lane) row[lane] = value(lane);
  return row;
}
inline constexpr Row kLaneNumbers = make_row([](int lane) { return lane; });
inline constexpr Row kLaneBits = make_row([](int lane) { return 1u << lane; });

template <class To, class From>
SHMOO_INLINE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

SHMOO_INLINE int first_lane(Mask mask) { return __builtin_ctz(mask); }
SHMOO_INLINE int count_lanes(Mask mask) { return __builtin_popcount(mask); }

template <class Visit>
SHMOO_INLINE void for_each_lane(Mask mask, Visit&& visit) {
  for (; mask; mask &= mask - 1) visit(first_lane(mask));
}

// All ones if the condition holds: how a predicate is kept, and how vector code chooses.
SHMOO_INLINE u32 ones_if(bool condition) { return -u32(condition); }

template <class Test>
SHMOO_INLINE Mask lanes_where(Test&& test) {
  Mask mask = 0;
  SHMOO_EACH_LANE(lane) mask |= ones_if(test(lane)) & kLaneBits[lane];
  return mask;
}

SHMOO_INLINE Mask mask_of(const Row& predicate) {
  Mask mask = 0;
#if defined(__SSE2__)  // Every branch waits for this, and no compiler finds the short way.
  const __m128i* parts = reinterpret_cast<const __m128i*>(&predicate);
  for (int half = 0; half < 2; ++half, parts += 4) {
    const __m128i bytes = _mm_packs_epi16(_mm_packs_epi32(parts[0], parts[1]), _mm_packs_epi32(parts[2], parts[3]));
    mask |= Mask(_mm_movemask_epi8(bytes)) << half * kLanes / 2;
  }
#else
  SHMOO_EACH_LANE(lane) mask |= predicate[lane] & kLaneBits[lane];
#endif
  return mask;
}

SHMOO_INLINE Row splat(u32 value) {
  Row row;
  SHMOO_EACH_LANE(lane) row[lane] = value;
  return row;
}

// The lanes outside the mask keep what they have.
SHMOO_INLINE void assign(Row& __restrict target, const Row& __restrict values, Mask mask) {
  if (mask == kAllLanes) {
    SHMOO_EACH_LANE(lane) target[lane] = values[lane];
    return;
  }
  SHMOO_EACH_LANE(lane) {
    const u32 chosen = ones_if(mask & kLaneBits[lane]);
    target[lane] = (values[lane] & chosen) | (target[lane] & ~chosen);
  }
}

// A value of up to 32 bits takes one row, and its upper bits there mean nothing. A wider one takes a row for each
// 32 bits, the lowest first.
template <class T>
constexpr int kRowsOf = sizeof(T) <= 4 ? 1 : sizeof(T) / 4;

template <class T>
SHMOO_INLINE T get(const Row* rows, int lane) {
  if constexpr (sizeof(T) == 8) return bit_cast<T>(u64(rows[1][lane]) << 32 | rows[0][lane]);
  else if constexpr (std::is_floating_point_v<T>) return bit_cast<T>(rows[0][lane]);
  else return T(rows[0][lane]);
}

// A narrow integer is extended by its sign, as it must be in a register that is wider than it.
template <class T>
SHMOO_INLINE void put(Row* rows, int lane, T value) {
  if constexpr (sizeof(T) == 8) {
    rows[0][lane] = u32(bit_cast<u64>(value));
    rows[1][lane] = u32(bit_cast<u64>(value) >> 32);
  } else if constexpr (std::is_floating_point_v<T>) {
    rows[0][lane] = bit_cast<u32>(value);
  } else {
    rows[0][lane] = std::is_same_v<T, bool> ? ones_if(value) : u32(value);
  }
}

}  // namespace shmoo
