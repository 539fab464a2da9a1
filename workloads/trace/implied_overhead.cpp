#include "workloads/trace/implied_overhead.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace lockstep::workloads {
namespace {

/// Other tools' traces give only durations or FLOPs, and bring their own overheads.
bool has_shape(const Kernel& kernel) {
  return !std::holds_alternative<Timed>(kernel) && !std::holds_alternative<Work>(kernel);
}

/// Whether a block issues a kernel of the wanted kind. `seen` holds the blocks that need no second look.
bool issues(const Trace& trace, int block, bool (*is_wanted)(const Kernel&), std::set<int>& seen) {
  return seen.insert(block).second &&
         std::ranges::any_of(trace.blocks[block].operations, [&](const Operation& operation) {
           if (const auto* call = std::get_if<Call>(&operation.action)) {
             return call->times > 0 && issues(trace, call->block, is_wanted, seen);
           }
           const auto* compute = std::get_if<Compute>(&operation.action);
           return compute != nullptr && is_wanted(compute->kernel);
         });
}

std::set<int> called_blocks(const Trace& trace) {
  std::set<int> called;
  for (const Block& block : trace.blocks) {
    for (const Operation& operation : block.operations) {
      if (const auto* call = std::get_if<Call>(&operation.action)) {
        called.insert(call->block);
      }
    }
  }
  return called;
}

}  // namespace

void add_implied_overhead(Trace& trace) {
  const std::set<int> programs(trace.program_of_rank.begin(), trace.program_of_rank.end());
  std::set<int> without_overhead;
  std::vector<int> owing;
  for (const int program : programs) {
    if (issues(trace, program, is_step_overhead, without_overhead)) {
      return;
    }
    if (std::set<int> seen; issues(trace, program, has_shape, seen)) {
      owing.push_back(program);
    }
  }
  const std::set<int> called = called_blocks(trace);
  std::map<int, int> replacements;
  for (int program : owing) {
    // Its callers must not pay the overhead too, so its ranks get a copy.
    if (called.contains(program)) {
      trace.blocks.push_back(Block(trace.blocks[program]));
      program = replacements[program] = static_cast<int>(trace.blocks.size()) - 1;
    }
    trace.blocks[program].operations.push_back({"step overhead", Compute{step_overhead}, Purpose::Optimizer});
  }
  for (int& program : trace.program_of_rank) {
    program = replacements.contains(program) ? replacements[program] : program;
  }
}

}  // namespace lockstep::workloads
