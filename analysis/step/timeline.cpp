#include "analysis/step/timeline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "common/errors.hpp"
#include "common/input/json.hpp"
#include "common/names.hpp"
#include "common/text.hpp"
#include "workloads/formats/native/rank_list.hpp"

namespace lockstep::analysis {
namespace {

using workloads::Operation;

constexpr size_t most_ranks = 128;

enum class Content { Passes, Compute, Communication };

/// Slices in one lane never overlap, since a stream runs one operation at a time.
struct Lane {
  int rank = 0;
  Content content = Content::Compute;
  int stream = workloads::main_stream;

  auto operator<=>(const Lane&) const = default;
};

struct Slice {
  const Operation* operation = nullptr;
  Seconds start;
  Seconds end;
  /// The rank was ready for the operation, and its peers were not.
  bool waits = false;
  /// More than one after merging; `busy` is then their time without the gaps between them.
  int count = 1;
  Seconds busy = end - start;
};

using Lanes = std::map<Lane, std::vector<Slice>>;

Lanes lanes_of(const std::vector<sim::Span>& spans) {
  Lanes lanes;
  std::map<std::pair<int, const Operation*>, Slice> passes;
  for (const sim::Span& span : spans) {
    const Operation& operation = *span.operation;
    if (std::holds_alternative<workloads::Mark>(operation.action)) {
      continue;
    }
    const bool computes = std::holds_alternative<workloads::Compute>(operation.action);
    auto& slices = lanes[{span.rank, computes ? Content::Compute : Content::Communication, operation.stream}];
    if (span.ready < span.start) {
      slices.push_back({&operation, span.ready, span.start, true});
    }
    slices.push_back({&operation, span.start, span.end});
    if (span.call != nullptr && operation.stream == workloads::main_stream) {
      Slice& pass =
          passes.try_emplace({span.rank, span.call}, Slice{span.call, span.start, span.end}).first->second;
      pass = {span.call, std::min(pass.start, span.start), std::max(pass.end, span.end)};
    }
  }
  for (const auto& [owner, pass] : passes) {
    lanes[{owner.first, Content::Passes}].push_back(pass);
  }
  for (auto& [lane, slices] : lanes) {
    std::stable_sort(slices.begin(), slices.end(), [](const Slice& a, const Slice& b) {
      return std::pair(a.start, a.end) < std::pair(b.start, b.end);
    });
  }
  return lanes;
}

/// Any two neighbours that remain span more than `width`, so a lane keeps at most 2 × length / width + 1.
void merge_short_slices(std::vector<Slice>& slices, Seconds width) {
  std::vector<Slice> merged;
  for (const Slice& slice : slices) {
    if (merged.empty() || slice.end - merged.back().start > width) {
      merged.push_back(slice);
      continue;
    }
    merged.back().end = slice.end;
    merged.back().busy += slice.busy;
    ++merged.back().count;
  }
  slices = std::move(merged);
}

void keep_within(Lanes& lanes, size_t most_slices) {
  size_t count = 0;
  Seconds length;
  for (const auto& [lane, slices] : lanes) {
    count += slices.size();
    length = std::max(length, slices.back().end);
  }
  if (count <= most_slices) {
    return;
  }
  const size_t share = std::max<size_t>(most_slices / lanes.size(), 2);
  for (auto& [lane, slices] : lanes) {
    if (slices.size() > share) {
      merge_short_slices(slices, 2 * length / static_cast<double>(share - 1));
    }
  }
}

std::string string_text(const std::string& text) {
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string lane_name(const workloads::Trace& trace, const Lane& lane) {
  if (lane.content == Content::Passes) {
    return "passes";
  }
  const std::string content = lane.content == Content::Compute ? "compute" : "communication";
  return lane.stream == workloads::main_stream ? content : content + ": " + trace.streams[lane.stream];
}

/// The format counts in microseconds. Both ends are rounded to a nanosecond first, so that neighbours
/// still touch: viewers drop slices that overlap.
std::string time_fields(const Slice& slice) {
  const auto rounded = [](Seconds time) { return std::round(time.value * 1e9) / 1e3; };
  return fmt::format(R"("ts":{:.3f},"dur":{:.3f})", rounded(slice.start),
                     rounded(slice.end) - rounded(slice.start));
}

std::string description_fields(const workloads::Trace& trace, const Slice& slice) {
  if (slice.count > 1) {
    return fmt::format(R"("name":"{} merged","cat":"merged","args":{{"busy":"{}"}})", slice.count,
                       pretty(slice.busy));
  }
  if (slice.waits) {
    return R"("name":"waiting for peers","cat":"wait")";
  }
  const Operation& operation = *slice.operation;
  std::string name = operation.name;
  std::string details;
  std::visit(
      [&](const auto& action) {
        if constexpr (requires { action.communicator; }) {
          details = fmt::format(R"(,"args":{{"size":"{}","communicator":{}}})", pretty(action.bytes),
                                string_text(trace.communicators[action.communicator].name));
        } else if constexpr (requires { action.block; }) {
          name = name.empty() ? trace.blocks[action.block].name : name;
        }
      },
      operation.action);
  return fmt::format(R"("name":{},"cat":"{}"{})", string_text(name), name_of(operation.purpose), details);
}

/// Names a rank's process or one of its threads, and fixes its place in the viewer.
void add_heading(std::vector<std::string>& events, const char* of, int rank, int thread,
                 const std::string& name, int place) {
  const std::string owner = fmt::format(R"("ph":"M","pid":{},"tid":{})", rank, thread);
  events.push_back(
      fmt::format(R"({{{},"name":"{}_name","args":{{"name":{}}}}})", owner, of, string_text(name)));
  events.push_back(
      fmt::format(R"({{{},"name":"{}_sort_index","args":{{"sort_index":{}}}}})", owner, of, place));
}

}  // namespace

std::vector<int> typical_ranks(const workloads::Trace& trace) {
  std::vector<int> ranks;
  std::set<int> programs;
  for (int rank = 0; rank < trace.ranks() && ranks.size() < most_ranks; ++rank) {
    if (programs.insert(trace.program_of_rank[rank]).second) {
      ranks.push_back(rank);
    }
  }
  return ranks;
}

std::vector<int> parse_timeline_ranks(const std::string& text) {
  std::vector<int> ranks = workloads::parse_rank_list(text);
  if (ranks.size() > most_ranks) {
    throw InputError(
        fmt::format("that is {} ranks, and a timeline shows at most {}", ranks.size(), most_ranks));
  }
  return ranks;
}

std::string timeline_text(const workloads::Trace& trace, const std::vector<sim::Span>& spans,
                          size_t most_slices) {
  Lanes lanes = lanes_of(spans);
  keep_within(lanes, most_slices);

  std::vector<std::string> events;
  std::set<int> headed_ranks;
  int thread = 0;
  for (const auto& [lane, slices] : lanes) {
    ++thread;
    if (headed_ranks.insert(lane.rank).second) {
      const std::string& program = trace.blocks[trace.program_of_rank[lane.rank]].name;
      add_heading(events, "process", lane.rank, thread, fmt::format("rank {}: {}", lane.rank, program),
                  lane.rank);
    }
    add_heading(events, "thread", lane.rank, thread, lane_name(trace, lane), thread);
    for (const Slice& slice : slices) {
      events.push_back(fmt::format(R"({{"ph":"X","pid":{},"tid":{},{},{}}})", lane.rank, thread,
                                   time_fields(slice), description_fields(trace, slice)));
    }
  }
  return timeline_document(events);
}

std::string timeline_document(const std::vector<std::string>& events) {
  return R"({"displayTimeUnit":"ms","traceEvents":[)"
         "\n" +
         join(events, ",\n") + "\n]}\n";
}

}  // namespace lockstep::analysis
