// The inside of a node, from the matrix that `nvidia-smi topo -m` prints.
#pragma once

#include <string>
#include <string_view>

#include "common/errors.hpp"
#include "topology/network/scale_up.hpp"

namespace lockstep::topology {

struct NodeMatrix {
  int gpus = 0;
  /// Those that GPUs would use.
  int nics = 0;
  ScaleUp scale_up = ScaleUp::Pcie;
  Warnings notes;
};

bool is_node_matrix(std::string_view text);

/// Throws an InputError with `source` and the line.
NodeMatrix parse_node_matrix(std::string_view text, const std::string& source);

}  // namespace lockstep::topology
