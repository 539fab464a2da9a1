// For how long each channel keeps each of its links busy in a step, if it has the link's whole capacity.
#pragma once

#include <functional>

#include "sim/replay/setup.hpp"

namespace lockstep::sim {

/// `pattern` is an index into the channel's patterns.
using LinkTimeVisitor = std::function<void(int channel, size_t pattern, topology::LinkId link, Seconds busy)>;

void for_each_link_time(const ReplaySetup& setup, const LinkTimeVisitor& visit);

}  // namespace lockstep::sim
