#include "topology/graph/grid.hpp"

#include <algorithm>

namespace lockstep::topology {

std::vector<int> near_cube(int count) {
  constexpr int most_lopsided = 4;
  for (int places = count;; ++places) {
    std::vector<int> best = {1, 1, places};
    for (int x = 1; x * x * x <= places; ++x) {
      for (int y = x; x * y * y <= places; ++y) {
        const int z = places / (x * y);
        if (x * y * z == places && z <= best[2]) {
          best = {x, y, z};
        }
      }
    }
    if (best[2] <= most_lopsided * best[0]) {
      return best;
    }
  }
}

double mean_torus_hops(const std::vector<int>& sides) {
  double places = 1;
  double hops = 0;
  for (const int side : sides) {
    places *= side;
    for (int offset = 0; offset < side; ++offset) {
      hops += static_cast<double>(std::min(offset, side - offset)) / side;
    }
  }
  return places > 1 ? hops * places / (places - 1) : 0;
}

}  // namespace lockstep::topology
