// A reference for the replay, as plain as can be: every kernel is an event, every edge of every step of every
// ring is a flow, as is every pair of an all-to-all, and nothing is folded, bundled or fused. It knows only
// ideal software, rings, and domains that hold equal parts of a group.
#pragma once

#include "sim/machine/machine.hpp"
#include "workloads/trace/trace.hpp"

namespace lockstep::test {

Seconds literal_step_time(const workloads::Trace& trace, sim::Machine& machine);

}  // namespace lockstep::test
