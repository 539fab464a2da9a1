// The traces of several jobs as one, in which they share nothing but the numbering.
#pragma once

#include <string>
#include <vector>

#include "workloads/trace/trace.hpp"

namespace lockstep::workloads {

/// Where one trace lies in another.
struct TracePart {
  int first_rank = 0;
  int ranks = 0;
  int first_block = 0;
  int blocks = 0;
  int first_communicator = 0;
};

inline TracePart whole_of(const Trace& trace) {
  return {.ranks = trace.ranks(), .blocks = static_cast<int>(trace.blocks.size())};
}

/// Adds `more` behind what `trace` has. Its programs get `name` in front of their own names.
TracePart append(Trace& trace, Trace more, const std::string& name);

}  // namespace lockstep::workloads
