// The Router of a Network.
#pragma once

#include <cstdint>
#include <memory>

#include "topology/network/fabric_spec.hpp"
#include "topology/network/network.hpp"
#include "topology/routing/router.hpp"

namespace lockstep::topology {

/// Routes around what is dead in `network`, by the routing and with the latencies of `spec`. A network of
/// several domains must have NICs.
std::unique_ptr<Router> make_router(Network network, const FabricSpec& spec, std::uint64_t seed,
                                    bool pxn = true);

}  // namespace lockstep::topology
