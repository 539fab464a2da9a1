// Finds whether a network's rails are copies of each other. See Router::twin_links.
#pragma once

#include <vector>

#include "topology/routing/gateways.hpp"
#include "topology/routing/switching.hpp"

namespace lockstep::topology {

std::vector<LinkId> find_twin_links(const Network& network, const LinkTable& table, const Gateways& gateways,
                                    const Switching& switching, int rails);

}  // namespace lockstep::topology
