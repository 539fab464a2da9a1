// Colour refinement: the coarsest partition of a labelled graph in which the members of a class have the same
// colour, and the same number of edges of each label into each class.
#pragma once

#include <cstdint>
#include <vector>

namespace lockstep::sim {

struct LabelledEdge {
  int a = 0;
  int b = 0;
  std::uint64_t label = 0;
};

/// Each vertex's class, numbered in the order of first members. Signatures are compared by 64-bit hashes.
/// Where differences take very many rounds to spread, it gives up and returns a class for each vertex, which
/// is always valid.
std::vector<int> refine(std::vector<std::uint64_t> colours, const std::vector<LabelledEdge>& edges);

}  // namespace lockstep::sim
