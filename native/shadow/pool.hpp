// Memory for the logs of lines, of which a launch makes millions and frees all at its end.
#pragma once

#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "shadow/zeroed.hpp"

namespace shmoo {

// Arrays whose lengths are powers of two. They lie in huge pages, which go back once no array is in use.
template <class T>
class Pool {
 public:
  T* take(unsigned length) {
#if defined(__SANITIZE_ADDRESS__)
    return new T[length];
#endif
    ++in_use_;
    if (void*& spare = spares_[__builtin_ctz(length)])
      return static_cast<T*>(std::exchange(spare, *static_cast<void**>(spare)));
    if (left_ < length) {
      next_ = static_cast<T*>(slabs_.emplace_back(std::make_unique<Zeroed>(kSlabBytes))->get());
      left_ = kSlabBytes / sizeof(T);
    }
    left_ -= length;
    return std::exchange(next_, next_ + length);
  }

  void give_back(T* array, unsigned length) {
#if defined(__SANITIZE_ADDRESS__)
    return delete[] array;
#endif
    void*& spare = spares_[__builtin_ctz(length)];
    spare = new (array) void*(spare);
    if (!--in_use_ && slabs_.size() > 1) *this = Pool();
  }

 private:
  static constexpr size_t kSlabBytes = 4 << 20;

  std::vector<std::unique_ptr<Zeroed>> slabs_;
  std::array<void*, 32> spares_{};
  T* next_ = nullptr;
  size_t left_ = 0, in_use_ = 0;
};

}  // namespace shmoo
