// An all-to-all of tokens as DeepEP and HybridEP run it. A token crosses the fabric once for each domain that
// holds one of its experts, to the GPU in the sender's position there. That GPU forwards it, once for each
// GPU that needs it. Combining takes the same two hops backward, and sums inside a domain first.
//
// Both hops are pipelined through buffers of a fixed size, so all edges keep the pace of the slowest.
// DeepEP's low-latency kernels instead send a copy for each expert straight to its GPU.
#pragma once

#include "sim/collectives/choice.hpp"

namespace lockstep::sim {

Choice choose_for_tokens(const workloads::TokenRouting& routing, Bytes buffer, const Shape& shape,
                         const Protocol& protocol);

/// Whether the library takes the two hops.
bool forwards_tokens(const workloads::TokenRouting& routing);

/// Adds the edges of both hops, for one byte of the buffer.
void forwarded_token_traffic(const workloads::TokenRouting& routing, const Group& group, Shares shares,
                             TrafficBuilder& builder);

}  // namespace lockstep::sim
