// How many places a token must be sent to, if the router chooses its experts evenly at random.
#pragma once

#include "workloads/trace/trace.hpp"

namespace lockstep::workloads {

/// The expected number of distinct holders of a token's experts, when `holders` equal parts of a group hold
/// the experts in order. The holders may be GPUs or whole NVLink domains, and the sender's own counts too.
double holders_reached(const TokenRouting& routing, double holders);

}  // namespace lockstep::workloads
