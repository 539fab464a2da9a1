#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "common/text.hpp"
#include "workloads/formats/native/native.hpp"
#include "workloads/formats/native/operation_line.hpp"
#include "workloads/formats/native/rank_list.hpp"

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

using Groups = std::vector<std::vector<int>>;

/// The shift of each run of `period` groups from the first run, if they are all shifted copies of it.
std::optional<std::vector<int>> offsets_of_groups(const Groups& groups, size_t period) {
  std::vector<int> offsets;
  const auto is_shifted = [&](int rank, int original) { return rank == original + offsets.back(); };
  for (size_t index = 0; index < groups.size(); ++index) {
    const std::vector<int>& group = groups[index];
    const std::vector<int>& original = groups[index % period];
    if (index % period == 0) {
      offsets.push_back(group.front() - original.front());
    }
    if (offsets.back() < 0 ||
        !std::equal(group.begin(), group.end(), original.begin(), original.end(), is_shifted)) {
      return std::nullopt;
    }
  }
  return offsets;
}

/// The fewest groups whose copies make up all of them, and then the copies' offsets.
std::string groups_text(const Groups& groups) {
  size_t listed = groups.size();
  std::string offsets_text;
  for (size_t period = 1; period < listed; ++period) {
    if (const auto offsets = groups.size() % period == 0 ? offsets_of_groups(groups, period) : std::nullopt) {
      listed = period;
      offsets_text = R"(, "offsets": )" + string_text(rank_list_text(*offsets));
    }
  }
  std::vector<std::string> items;
  for (size_t index = 0; index < listed; ++index) {
    items.push_back(string_text(rank_list_text(groups[index])));
  }
  return "[" + join(items) + "]" + offsets_text;
}

std::string communicators_text(const Trace& trace, const TraceNames& names) {
  std::vector<std::string> items;
  for (const Communicator& communicator : trace.communicators) {
    items.push_back(fmt::format(R"({{"name": {}, "{}": {}}})",
                                string_text(names.communicators[static_cast<int>(items.size())]),
                                communicator.pairs ? "pairs" : "groups", groups_text(communicator.groups)));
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
