#include "workloads/formats/profiler/calls.hpp"

#include <algorithm>
#include <numeric>

#include "common/text.hpp"

namespace lockstep::workloads::profiler {

namespace {

constexpr double most_elements = 1e12;

/// The value of the first entry whose name is a part of the text, whatever its case and its underscores.
template <class Value>
std::optional<Value> first_named(std::string_view text,
                                 std::initializer_list<std::pair<std::string_view, Value>> entries) {
  std::string letters = lower_case(text);
  std::erase(letters, '_');
  const auto found = std::ranges::find_if(
      entries, [&](const auto& entry) { return letters.find(entry.first) != std::string::npos; });
  return found == entries.end() ? std::nullopt : std::optional(found->second);
}

/// PyTorch prints a list of many ranks as "[0, 8, 16, ..., 120]", and that of all ranks perhaps as "[]".
std::vector<int> listed_ranks(const Description& description, int world_size) {
  std::string text = description.group_ranks;
  std::ranges::replace_if(
      text, [](char letter) { return letter == '[' || letter == ']' || letter == ','; }, ' ');
  const std::vector<std::string> words = words_of(text);
  std::vector<int> ranks;
  for (auto word = words.begin();
       word != words.end() && parse_number(*word) >= 0 && parse_number(*word) < world_size; ++word) {
    ranks.push_back(static_cast<int>(*parse_number(*word)));
  }
  const double size = description.group_size.value_or(static_cast<double>(ranks.size()));
  const int stride = ranks.size() > 1 ? ranks[1] - ranks[0] : 0;
  while (stride > 0 && static_cast<double>(ranks.size()) < size && ranks.back() + stride < world_size) {
    ranks.push_back(ranks.back() + stride);
  }
  const bool ends_as_printed = !ranks.empty() && std::to_string(ranks.back()) == words.back();
  return ends_as_printed && static_cast<double>(ranks.size()) == size ? ranks : std::vector<int>{};
}

}  // namespace

Description description_in(const Event& event) {
  using enum CollectiveKind;
  // A reduce has the traffic of a broadcast, the other way.
  const std::optional<CollectiveKind> kind = first_named<CollectiveKind>(
      event.collective.empty() ? event.name : event.collective, {{"allreduce", AllReduce},
                                                                 {"barrier", AllReduce},
                                                                 {"allgather", AllGather},
                                                                 {"reducescatter", ReduceScatter},
                                                                 {"alltoall", AllToAll},
                                                                 {"broadcast", Broadcast},
                                                                 {"reduce", Broadcast}});
  const std::optional<double> size = first_named<double>(event.element_type, {{"complex", 8},
                                                                              {"float8", 1},
                                                                              {"float4", 1},
                                                                              {"bfloat16", 2},
                                                                              {"half", 2},
                                                                              {"short", 2},
                                                                              {"double", 8},
                                                                              {"long", 8},
                                                                              {"char", 1},
                                                                              {"byte", 1},
                                                                              {"bool", 1},
                                                                              {"float", 4},
                                                                              {"int", 4}});
  const auto bytes = [&](std::optional<double> elements) {
    return size && elements >= 0 && elements < most_elements ? std::optional(Bytes{*elements * *size})
                                                             : std::nullopt;
  };
  return {kind,
          bytes(event.elements_in),
          bytes(event.elements_out),
          event.group,
          event.group_ranks,
          event.group_size,
          event.destination,
          event.source};
}

Call call_of(const Description& description, const Heading& heading, int rank, int world_size) {
  if (const std::optional<double> peer =
          description.destination ? description.destination : description.source;
      !description.kind && peer >= 0 && peer < world_size && static_cast<int>(*peer) != rank) {
    const auto other = static_cast<int>(*peer);
    return {CollectiveKind::Broadcast, std::max(description.input, description.output), description.group,
            description.destination ? std::vector{rank, other} : std::vector{other, rank}, true};
  }
  Call call{description.kind, description.input, description.group};
  if (const auto listed = heading.groups.find(description.group); listed != heading.groups.end()) {
    call.ranks = listed->second;
  }
  if (call.ranks.empty()) {
    call.ranks = listed_ranks(description, world_size);
  }
  if (call.ranks.empty() && description.group_size.value_or(world_size) == world_size) {
    call.ranks.resize(world_size);
    std::iota(call.ranks.begin(), call.ranks.end(), 0);
  }
  std::ranges::sort(call.ranks);
  if (!std::ranges::binary_search(call.ranks, rank) || call.ranks.back() >= world_size ||
      std::ranges::adjacent_find(call.ranks) != call.ranks.end()) {
    call.ranks.clear();
  }
  if (call.kind == CollectiveKind::AllGather && call.bytes) {
    call.bytes = *call.bytes * static_cast<double>(call.ranks.size());
  } else if (call.kind == CollectiveKind::Broadcast) {
    call.bytes = std::max(call.bytes, description.output);
  }
  return call;
}

}  // namespace lockstep::workloads::profiler
