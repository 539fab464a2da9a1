// A checkpoint on its way between the nodes and where it is kept, as flows that share links on SimGrid.
#pragma once

#include <optional>
#include <vector>

#include "common/units.hpp"

namespace lockstep::sim {

/// The time until every node has moved its bytes over its own link and, if there is one, through a store
/// that all of them share.
Seconds transfer_time(const std::vector<Bytes>& bytes_of_node, ByteRate node_link,
                      std::optional<ByteRate> store);

}  // namespace lockstep::sim
