// A set of small numbers, which is filled in any order and then worked off.
#pragma once

#include <algorithm>
#include <vector>

namespace lockstep::sim {

class Worklist {
 public:
  /// The numbers are below `end`.
  explicit Worklist(size_t end) : is_listed_(end) {}

  /// Returns whether the number is new.
  bool add(int number) {
    if (is_listed_[number]) {
      return false;
    }
    is_listed_[number] = true;
    listed_.push_back(number);
    return true;
  }

  void sort() { std::ranges::sort(listed_); }

  /// Visits the numbers in turn, and empties the list. `visit` must not add to it.
  template <class Visit>
  void drain(Visit visit) {
    for (const int number : listed_) {
      is_listed_[number] = false;
      visit(number);
    }
    listed_.clear();
  }

 private:
  std::vector<bool> is_listed_;
  std::vector<int> listed_;
};

}  // namespace lockstep::sim
