// The blocks of a training trace that run one pass through one part, each written on first use.
#pragma once

#include <map>
#include <optional>
#include <tuple>

#include "workloads/plan/trace_builder.hpp"
#include "workloads/training/job.hpp"

namespace lockstep::workloads {

class PartBlocks {
 public:
  /// `seed` draws the experts' loads.
  PartBlocks(TraceBuilder& trace, const Job& job, std::uint64_t seed)
      : trace_(trace), job_(job), seed_(seed) {}

  int of(const PlacedPart& placed, Pass pass);

  /// One part's forward pass and another's backward pass as one block. Whenever one of them would wait for
  /// its tokens, the other goes on instead.
  int of_pair(const PlacedPart& forward, const PlacedPart& backward);

 private:
  /// A row of Trace::loads.
  std::optional<int> load_of(const PlacedPart& placed);
  int write(const PlacedPart& placed, Pass pass, std::optional<int> load);
  int interleave(int forward, int backward);

  TraceBuilder& trace_;
  const Job& job_;
  std::uint64_t seed_;
  /// By the number of the draw.
  std::map<int, std::optional<int>> loads_;
  std::map<std::tuple<Part, Pass, bool, std::optional<int>>, int> blocks_;
  std::map<std::pair<int, int>, int> pairs_;
};

}  // namespace lockstep::workloads
