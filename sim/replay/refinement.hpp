// Colour refinement: the coarsest partition of a labelled graph in which the members of a class have the same
// colour, and the same number of edges of each label into each class.
#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "common/random.hpp"

namespace lockstep::sim {

/// A number as part of a colour or a label. It is rounded to 32 bits of precision, so that sums taken in
/// different orders count as equal.
inline std::uint64_t hash_of(double number) {
  constexpr int dropped_bits = 20;
  return (std::bit_cast<std::uint64_t>(number) + (1U << (dropped_bits - 1))) >> dropped_bits;
}

struct LabelledEdge {
  int a = 0;
  int b = 0;
  std::uint64_t label = 0;
};

/// Each vertex's class, numbered in the order of first members. Signatures are compared by 64-bit hashes.
/// Where differences take very many rounds to spread, it gives up and returns a class for each vertex, which
/// is always valid.
std::vector<int> refine(std::vector<std::uint64_t> colours, const std::vector<LabelledEdge>& edges);

/// What the vertices learn of their neighbours in one round.
struct Neighbourhoods {
  std::span<const std::uint64_t> colours;
  std::span<std::uint64_t> sums;

  /// A sum does not depend on the order of the edges.
  void add(const LabelledEdge& edge) const {
    sums[edge.a] += mix(colours[edge.b] ^ edge.label);
    sums[edge.b] += mix(colours[edge.a] ^ edge.label);
  }
};

/// The same for a graph whose edges are too many to list. In each round, `add_edges` adds them all.
std::vector<int> refine_unlisted(std::vector<std::uint64_t> colours,
                                 const std::function<void(const Neighbourhoods&)>& add_edges);

}  // namespace lockstep::sim
