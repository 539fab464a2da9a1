// The most that can flow between two vertices of a graph.
#pragma once

#include <vector>

namespace lockstep::topology {

/// It carries `capacity` in either direction.
struct Pipe {
  int a = 0;
  int b = 0;
  double capacity = 0;
};

double max_flow(int vertices, const std::vector<Pipe>& pipes, int source, int sink);

}  // namespace lockstep::topology
