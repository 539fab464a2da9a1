// Release 0.1's refinement of a graph whose edges are listed.
#pragma once

#include <utility>

#include "sim/replay/refinement.hpp"

namespace lockstep::sim {

struct LabelledEdge {
  int a = 0;
  int b = 0;
  std::uint64_t label = 0;
};

inline std::vector<int> refine(std::vector<std::uint64_t> colours, const std::vector<LabelledEdge>& edges) {
  Colouring colouring(std::move(colours));
  for (int round = 0; round < most_refining_rounds; ++round) {
    for (const auto& [a, b, label] : edges) {
      colouring.tell(a, colouring[b], label);
      colouring.tell(b, colouring[a], label);
    }
    if (!colouring.split()) {
      return colouring.classes();
    }
  }
  colouring.shatter();
  return colouring.classes();
}

}  // namespace lockstep::sim
