#include "sim/replay/refinement.hpp"

#include <bit>
#include <numeric>
#include <utility>

#include "common/random.hpp"

namespace lockstep::sim {

namespace {

/// Numbers the distinct colours through an open hash table, which starts small because few are expected.
int number_colours(const std::vector<std::uint64_t>& colours, size_t expected, std::vector<int>& classes) {
  std::vector<int> first_member(std::bit_ceil(4 * expected + 1024), -1);
  const size_t mask = first_member.size() - 1;
  int count = 0;
  for (int vertex = 0; vertex < std::ssize(colours); ++vertex) {
    if (vertex > 0 && colours[vertex] == colours[vertex - 1]) {
      classes[vertex] = classes[vertex - 1];
      continue;
    }
    size_t slot = colours[vertex] & mask;
    while (first_member[slot] >= 0 && colours[first_member[slot]] != colours[vertex]) {
      slot = (slot + 1) & mask;
    }
    if (first_member[slot] >= 0) {
      classes[vertex] = classes[first_member[slot]];
    } else if (2 * static_cast<size_t>(count) > mask) {
      return number_colours(colours, first_member.size(), classes);
    } else {
      first_member[slot] = vertex;
      classes[vertex] = count++;
    }
  }
  return count;
}

}  // namespace

Colouring::Colouring(std::vector<std::uint64_t> colours)
    : colours_(std::move(colours)), heard_(colours_.size()), classes_(colours_.size()) {
  split();
}

bool Colouring::split() {
  for (size_t vertex = 0; vertex < colours_.size(); ++vertex) {
    colours_[vertex] = mix(colours_[vertex], std::exchange(heard_[vertex], 0));
  }
  const int before = count_;
  count_ = number_colours(colours_, count_, classes_);
  return count_ > before;
}

void Colouring::shatter() {
  std::iota(colours_.begin(), colours_.end(), 0);
  split();
}

}  // namespace lockstep::sim
