#include "sim/replay/refinement.hpp"

#include <bit>
#include <numeric>

#include "common/random.hpp"

namespace lockstep::sim {

namespace {

/// A difference crosses one pipeline stage in two rounds.
constexpr int most_rounds = 600;

/// Numbers the distinct colours through an open hash table, which starts small because few are expected.
int number_colours(const std::vector<std::uint64_t>& colours, size_t expected, std::vector<int>& classes) {
  std::vector<int> first_member(std::bit_ceil(4 * expected + 1024), -1);
  const size_t mask = first_member.size() - 1;
  int count = 0;
  for (int vertex = 0; vertex < std::ssize(colours); ++vertex) {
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

std::vector<int> refine(std::vector<std::uint64_t> colours, const std::vector<LabelledEdge>& edges) {
  return refine_unlisted(std::move(colours), [&](const Neighbourhoods& neighbourhoods) {
    for (const LabelledEdge& edge : edges) {
      neighbourhoods.add(edge);
    }
  });
}

std::vector<int> refine_unlisted(std::vector<std::uint64_t> colours,
                                 const std::function<void(const Neighbourhoods&)>& add_edges) {
  std::vector<int> classes(colours.size());
  std::vector<std::uint64_t> neighbourhood(colours.size());
  int count = 0;
  for (int round = 0; round < most_rounds; ++round) {
    for (size_t vertex = 0; vertex < colours.size(); ++vertex) {
      colours[vertex] = mix(colours[vertex], neighbourhood[vertex]);
      neighbourhood[vertex] = 0;
    }
    const int refined = number_colours(colours, count, classes);
    if (refined == count) {
      return classes;
    }
    count = refined;
    add_edges({colours, neighbourhood});
  }
  std::iota(classes.begin(), classes.end(), 0);
  return classes;
}

}  // namespace lockstep::sim
