// Lists of ranks as short text, so that a trace of a million ranks stays readable.
//
//   "0-3,8"             0, 1, 2, 3, 8
//   "0-24:8"            0, 8, 16, 24
//   "0-1 + 0-16:8"      0, 1, 8, 9, 16, 17: the left list, shifted by each number of the right
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lockstep::workloads {

/// Throws InputError for bad syntax, and for a rank or a length beyond the limit on GPUs.
std::vector<int> parse_rank_list(std::string_view text);

/// Text that parses back to the same ranks in the same order. `ranks` is not empty.
std::string rank_list_text(const std::vector<int>& ranks);

}  // namespace lockstep::workloads
