#include "shadow/clock.hpp"

namespace shmoo {

Clock::Clock(const Clock& other) = default;
Clock& Clock::operator=(const Clock& other) = default;
Clock::~Clock() = default;

Clock Clock::join(const Clock& other) const {
  Clock result;
  for (int v = 0; v < kViews; ++v) {
    bool repeats = v && views[v] == views[v - 1] && other.views[v] == other.views[v - 1];
    result.views[v] = repeats ? result.views[v - 1] : views[v].join(other.views[v]);
  }
  return result;
}

Clock Clock::with(const Epoch& epoch, View strongest) const {
  Clock result = *this;
  for (int v = 0; v <= strongest; ++v)
    result.views[v] = v && views[v] == views[v - 1] ? result.views[v - 1] : views[v].with(epoch);
  return result;
}

Clock Clock::up_to(View strongest) const {
  Clock result = *this;
  for (int v = strongest + 1; v < (strongest < kOrdered ? kViews : kFencedShared); ++v) result.views[v] = Trie();
  return result;
}

Clock Clock::trusting_execution() const {
  Clock result = *this;
  std::fill_n(result.views.begin(), kFencedShared, views[kExecuted]);
  return result;
}

}  // namespace shmoo
