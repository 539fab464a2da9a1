#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "common/text.hpp"
#include "workloads/formats/native.hpp"
#include "workloads/formats/operation_line.hpp"
#include "workloads/formats/rank_list.hpp"

namespace lockstep::workloads {
namespace {

std::string string_text(const std::string& text) {
  return Json(text).dump();
}

/// A JSON array with an item on each line, for a key that is indented by `indent` spaces.
std::string array_text(const std::vector<std::string>& items, size_t indent) {
  if (items.empty()) {
    return "[]";
  }
  const std::string margin = "\n" + std::string(indent, ' ');
  return "[" + margin + "  " + join(items, "," + margin + "  ") + margin + "]";
}

std::string names_text(const NameList& list) {
  std::vector<std::string> items;
  for (const std::string& name : list.all()) {
    items.push_back(string_text(name));
  }
  return "[" + join(items) + "]";
}

std::string programs_text(const Trace& trace, const TraceNames& names) {
  std::map<int, std::vector<int>> ranks_of_block;
  for (int rank = 0; rank < trace.ranks(); ++rank) {
    ranks_of_block[trace.program_of_rank[rank]].push_back(rank);
  }
  std::vector<std::string> items;
  for (const auto& [block, ranks] : ranks_of_block) {
    items.push_back(fmt::format(R"({{"block": {}, "ranks": "{}"}})", string_text(names.blocks[block]),
                                rank_list_text(ranks)));
  }
  return array_text(items, 2);
}

bool is_shifted_copy(const std::vector<int>& group, const std::vector<int>& original) {
  const int offset = group.front() - original.front();
  return offset >= 0 &&
         std::equal(group.begin(), group.end(), original.begin(), original.end(),
                    [&](int rank, int original_rank) { return rank == original_rank + offset; });
}

/// Each run of groups that are shifted copies of its first becomes one item.
std::vector<std::string> group_items(const std::vector<std::vector<int>>& groups) {
  std::vector<std::string> items;
  for (size_t next = 0; next < groups.size();) {
    const std::vector<int>& first = groups[next];
    std::vector<int> offsets;
    for (; next < groups.size() && is_shifted_copy(groups[next], first); ++next) {
      offsets.push_back(groups[next].front() - first.front());
    }
    const std::string ranks = string_text(rank_list_text(first));
    items.push_back(offsets.size() == 1
                        ? ranks
                        : fmt::format(R"({{"ranks": {}, "offsets": "{}"}})", ranks, rank_list_text(offsets)));
  }
  return items;
}

std::string communicators_text(const Trace& trace, const TraceNames& names) {
  std::vector<std::string> items;
  for (const Communicator& communicator : trace.communicators) {
    const std::vector<std::string> groups = group_items(communicator.groups);
    items.push_back(fmt::format(R"({{"name": {}, "{}": {}}})",
                                string_text(names.communicators[static_cast<int>(items.size())]),
                                communicator.pairs ? "pairs" : "groups",
                                groups.size() == 1 ? "[" + groups.front() + "]" : array_text(groups, 4)));
  }
  return array_text(items, 2);
}

std::string loads_text(const Trace& trace, const TraceNames& names) {
  std::vector<std::string> items;
  for (const Load& load : trace.loads) {
    // Data-parallel replicas usually repeat one pattern, which is then written once.
    const std::vector<double>& factors = load.of_rank;
    size_t period = 1;
    while (factors.size() % period != 0 || !std::equal(factors.begin() + static_cast<std::ptrdiff_t>(period),
                                                       factors.end(), factors.begin())) {
      ++period;
    }
    const std::vector<double> pattern(factors.begin(), factors.begin() + static_cast<std::ptrdiff_t>(period));
    items.push_back(fmt::format(R"({{"name": {}, "factors": [{}]}})",
                                string_text(names.loads[static_cast<int>(items.size())]),
                                fmt::join(pattern, ", ")));
  }
  return array_text(items, 2);
}

std::string blocks_text(const Trace& trace, const TraceNames& names) {
  std::vector<std::string> items;
  for (const Block& block : trace.blocks) {
    std::vector<std::string> lines;
    for (const Operation& operation : block.operations) {
      lines.push_back(operation_line(operation, names));
    }
    items.push_back(fmt::format(R"({{"name": {}, "operations": {}}})",
                                string_text(names.blocks[static_cast<int>(items.size())]),
                                array_text(lines, 4)));
  }
  return array_text(items, 2);
}

}  // namespace

std::string native_text(const Trace& trace) {
  const TraceNames names = names_in(trace);
  const std::vector<std::string> members = {R"("format_version": )" + std::to_string(native_format_version),
                                            R"("ranks": )" + std::to_string(trace.ranks()),
                                            R"("programs": )" + programs_text(trace, names),
                                            R"("communicators": )" + communicators_text(trace, names),
                                            R"("streams": )" + names_text(names.streams),
                                            R"("events": )" + names_text(names.events),
                                            R"("loads": )" + loads_text(trace, names),
                                            R"("blocks": )" + blocks_text(trace, names)};
  return "{\n  " + join(members, ",\n  ") + "\n}\n";
}

}  // namespace lockstep::workloads
