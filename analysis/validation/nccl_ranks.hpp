// Which ranks ran a test. The lines that list them may have been cut, but the table is a second witness: its
// bus bandwidth depends on the number of ranks in a group, and so may its count of elements.
#pragma once

#include <optional>
#include <vector>

#include "analysis/validation/nccl_tests.hpp"

namespace lockstep::analysis {

struct NcclRanks {
  /// Nothing where the log does not tell.
  std::optional<int> gpus;
  std::optional<int> on_a_host;
  /// Of GPUs numbered host by host. Empty if all are one group.
  std::vector<std::vector<int>> groups;
  /// Some ranks' lines are missing.
  bool is_cut = false;
};

/// Throws an InputError, without a place, if the witnesses disagree or leave it open.
NcclRanks ranks_of(const NcclTest& test);

/// Whether groups of this size would have printed the table's bandwidths.
bool could_have_run_on(const NcclTest& test, double ranks);

}  // namespace lockstep::analysis
