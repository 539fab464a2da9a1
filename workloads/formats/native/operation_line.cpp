#include "workloads/formats/native/operation_line.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>
#include <tuple>

#include "common/input/keys.hpp"
#include "common/overloaded.hpp"
#include "common/text.hpp"

namespace lockstep::workloads {
namespace {

using Action = decltype(Operation::action);

const std::vector<std::pair<std::string, Action>>& kinds() {
  static const std::vector<std::pair<std::string, Action>> all = {
      {"matmul", Compute{Matmul{}}},
      {"attention", Compute{Attention{}}},
      {"memory_pass", Compute{MemoryPass{}}},
      {"host_copy", Compute{HostCopy{}}},
      {"work", Compute{Work{}}},
      {"timed", Compute{Timed{}}},
      {"step_overhead", Compute{step_overhead}},
      {"host_sync", Compute{host_sync}},
      {"dispatch", Collective{.kind = CollectiveKind::AllToAll, .routing = TokenRouting{}}},
      {"combine", Collective{.kind = CollectiveKind::AllToAll, .routing = TokenRouting{.combines = true}}},
      {"all_reduce", Collective{CollectiveKind::AllReduce}},
      {"all_gather", Collective{CollectiveKind::AllGather}},
      {"reduce_scatter", Collective{CollectiveKind::ReduceScatter}},
      {"all_to_all", Collective{CollectiveKind::AllToAll}},
      {"broadcast", Collective{CollectiveKind::Broadcast}},
      {"send", Send{}},
      {"receive", Receive{}},
      {"mark", Mark{}},
      {"call", Call{}}};
  return all;
}

/// What tells the kinds above apart, beside the type of the action.
std::tuple<size_t, bool, bool> kind_of(const Action& action) {
  if (const auto* compute = std::get_if<Compute>(&action)) {
    const auto* timed = std::get_if<Timed>(&compute->kernel);
    return {compute->kernel.index(), is_step_overhead(compute->kernel), timed != nullptr && timed->host_sync};
  }
  if (const auto* collective = std::get_if<Collective>(&action)) {
    const std::optional<TokenRouting>& routing = collective->routing;
    return {static_cast<size_t>(collective->kind), routing.has_value(), routing && routing->combines};
  }
  return {};
}

bool same_kind(const Action& a, const Action& b) {
  return a.index() == b.index() && kind_of(a) == kind_of(b);
}

// The keys of each kind are stated once, below, for both a LineReader and a LineWriter. Besides `add` and
// `require` of Keys, these have `like` for a key whose default is another key, and `refer` for names.

constexpr Range dimension = between(1, 1e12);

void describe_launch(auto& keys, Launch& launch) {
  keys.add("kernels", launch.kernels, 1, between(1, 1e6));
  keys.add("graphed", launch.graphed, false);
}

void describe_routing(auto& keys, TokenRouting& routing) {
  constexpr Range count = between(1, 1 << 20);
  keys.require("library", routing.library);
  keys.require("tokens", routing.tokens, dimension);
  keys.require("experts", routing.experts, count);
  keys.require("top_k", routing.top_k, count);
  keys.add("groups", routing.groups, 1, count);
  keys.like("top_groups", routing.top_groups, routing.groups, count);
  keys.require("sms", routing.sms, count);
}

void describe_kind(auto& keys, Matmul& kernel) {
  keys.require("m", kernel.m, dimension);
  keys.require("n", kernel.n, dimension);
  keys.require("k", kernel.k, dimension);
  keys.add("batch", kernel.batch, 1, dimension);
  keys.add("precision", kernel.precision, Precision::Bf16);
  keys.like("weights", kernel.weights, kernel.precision);
  keys.add("accumulates", kernel.accumulates, false);
  keys.add("grouped", kernel.grouped, false);
  keys.add("block_scaled", kernel.block_scaled, false);
  describe_launch(keys, kernel.launch);
}

void describe_kind(auto& keys, Attention& kernel) {
  keys.add("batch", kernel.batch, 1, dimension);
  keys.require("heads", kernel.heads, dimension);
  keys.like("kv_heads", kernel.kv_heads, kernel.heads, dimension);
  keys.require("queries", kernel.queries, dimension);
  keys.like("keys", kernel.keys, kernel.queries, dimension);
  keys.require("head_dim", kernel.head_dim, dimension);
  keys.like("value_dim", kernel.value_dim, kernel.head_dim, dimension);
  keys.add("causal", kernel.causal, true);
  keys.add("window", kernel.window, 0, between(0, dimension.high));
  keys.add("backward", kernel.backward, false);
  keys.add("precision", kernel.precision, Precision::Bf16);
  keys.like("cache", kernel.cache, kernel.precision);
  keys.add("span", kernel.span, 0, between(0, dimension.high));
  describe_launch(keys, kernel.launch);
}

void describe_kind(auto& keys, MemoryPass& kernel) {
  keys.require("bytes", kernel.bytes);
  keys.add("compiled", kernel.compiled, false);
  describe_launch(keys, kernel.launch);
}

void describe_kind(auto& keys, HostCopy& kernel) {
  keys.require("bytes", kernel.bytes);
}

void describe_kind(auto& keys, Work& kernel) {
  keys.require("flops", kernel.flops);
  keys.add("bytes", kernel.bytes, Bytes{});
}

void describe_kind(auto& keys, Timed& kernel) {
  kernel.step_overhead || kernel.host_sync ? keys.add("duration", kernel.duration, Seconds{})
                                           : keys.require("duration", kernel.duration);
}

void describe_action(auto& keys, Action& action, auto& names) {
  const auto describe_transfer = [&](auto& transfer) {
    keys.refer("communicator", transfer.communicator, names.communicators);
    keys.require("bytes", transfer.bytes);
  };
  std::visit(Overloaded{[](Mark&) {},
                        [&](Compute& compute) {
                          std::visit([&](auto& kernel) { describe_kind(keys, kernel); }, compute.kernel);
                          keys.refer("load", compute.load, names.loads);
                        },
                        [&](Collective& collective) {
                          describe_transfer(collective);
                          keys.add("every", collective.every, 1, at_least(1));
                          if (collective.kind == CollectiveKind::AllToAll) {
                            keys.refer("received_load", collective.received_load, names.loads);
                            keys.refer("sent_load", collective.sent_load, names.loads);
                          }
                          if (collective.routing) {
                            describe_routing(keys, *collective.routing);
                          }
                        },
                        [&](Send& send) { describe_transfer(send); },
                        [&](Receive& receive) { describe_transfer(receive); },
                        [&](Call& call) {
                          keys.refer("block", call.block, names.blocks);
                          keys.add("times", call.times, 1);
                        }},
             action);
}

void describe_line(auto& keys, std::string& kind, Operation& operation, auto& names) {
  const bool calls = std::holds_alternative<Call>(operation.action);
  const bool is_structure = calls || std::holds_alternative<Mark>(operation.action);
  const bool transfers = !is_structure && !std::holds_alternative<Compute>(operation.action);
  keys.require("op", kind);
  keys.add("name", operation.name, is_structure ? "" : kind);
  describe_action(keys, operation.action, names);
  keys.add("purpose", operation.purpose, transfers ? Purpose::OtherComm : Purpose::Compute);
  if (!calls) {
    keys.refer_or("stream", operation.stream, main_stream, names.streams);
    keys.refer("after", operation.after, names.events);
    keys.refer("signals", operation.signals, names.events);
  }
}

class LineWriter {
 public:
  template <class T>
  void require(const char* key, const T& value, Range = {}) {
    members_.push_back(fmt::format(R"("{}": {})", key, text(value)));
  }

  template <class T>
  void add(const char* key, const T& value, const std::type_identity_t<T>& by_default, Range = {}) {
    if (value != by_default) {
      require(key, value);
    }
  }

  template <class T>
  void like(const char* key, const T& value, const T& other, Range = {}) {
    add(key, value, other);
  }

  void refer(const char* key, int index, const NameList& list) { require(key, list[index]); }

  void refer_or(const char* key, int index, int by_default, const NameList& list) {
    add(key, list[index], list[by_default]);
  }

  void refer(const char* key, std::optional<int> index, const NameList& list) {
    if (index) {
      refer(key, *index, list);
    }
  }

  void refer(const char* key, const std::vector<int>& indices, const NameList& list) {
    std::vector<std::string> names;
    for (const int index : indices) {
      names.push_back(text(list[index]));
    }
    if (!names.empty()) {
      members_.push_back(fmt::format(R"("{}": [{}])", key, join(names)));
    }
  }

  std::string line() const { return "{" + join(members_) + "}"; }

 private:
  template <class T>
  static std::string text(const T& value) {
    if constexpr (Named<T>) {
      return text(name_of(value));
    } else if constexpr (std::is_same_v<T, Bytes> || std::is_same_v<T, Seconds>) {
      return text(exact(value));
    } else {
      return Json(value).dump();
    }
  }

  std::vector<std::string> members_;
};

class LineReader {
 public:
  template <class T>
  void require(const char* key, T& value, Range range = {}) {
    keys_.require(key, value, "this kind of operation needs it", range);
  }

  template <class T>
  void add(const char* key, T& value, std::type_identity_t<T> by_default, Range range = {}) {
    keys_.add(key, value, std::move(by_default), "", range);
  }

  template <class T>
  void like(const char* key, T& value, const T& other, Range range = {}) {
    const auto given = std::make_shared<std::optional<T>>();
    keys_.optional(key, *given, "", range);
    afterwards_.emplace_back([given, &value, &other] { value = given->value_or(other); });
  }

  void refer(const char* key, int& index, NameList& list) {
    const auto name = std::make_shared<std::string>();
    keys_.require(key, *name, "a name from this trace");
    afterwards_.emplace_back([name, &index, &list] { index = list.index_of(*name); });
  }

  void refer_or(const char* key, int& index, int by_default, NameList& list) {
    const auto name = std::make_shared<std::string>();
    keys_.add(key, *name, list[by_default], "");
    afterwards_.emplace_back([name, &index, &list] { index = list.index_of(*name); });
  }

  void refer(const char* key, std::optional<int>& index, NameList& list) {
    const auto name = std::make_shared<std::optional<std::string>>();
    keys_.optional(key, *name, "");
    afterwards_.emplace_back([name, &index, &list] {
      if (*name) {
        index = list.index_of(**name);
      }
    });
  }

  void refer(const char* key, std::vector<int>& indices, NameList& list) {
    const auto names = std::make_shared<std::vector<std::string>>();
    keys_.add(key, *names, {}, "");
    afterwards_.emplace_back([names, &indices, &list] {
      for (const std::string& name : *names) {
        indices.push_back(list.index_of(name));
      }
    });
  }

  /// Throws InputError for a name that is not known.
  void read(const Json& line, const std::string& place, Problems& problems) {
    const size_t earlier_problems = problems.count();
    keys_.read(line, place, problems);
    if (problems.count() == earlier_problems) {
      for (const auto& step : afterwards_) {
        step();
      }
    }
  }

 private:
  Keys keys_;
  std::vector<std::function<void()>> afterwards_;
};

size_t read_kind(const Json& line) {
  static const std::vector<std::string> choices = [] {
    std::vector<std::string> names;
    for (const auto& kind : kinds()) {
      names.push_back(kind.first);
    }
    return names;
  }();
  for (auto member = line.begin(); line.is_object() && member != line.end(); ++member) {
    if (same_name(member.key(), "op") && member->is_string()) {
      return choose(member->get<std::string>(), choices);
    }
  }
  throw InputError(
      fmt::format(R"({} must be an object whose "op" is one of {})", brief(line), join(choices)));
}

}  // namespace

std::string kind_name(const Operation& operation) {
  const auto matches = [&](const auto& kind) { return same_kind(kind.second, operation.action); };
  return std::find_if(kinds().begin(), kinds().end(), matches)->first;
}

std::string operation_line(const Operation& operation, const TraceNames& names) {
  std::string kind = kind_name(operation);
  Operation described = operation;
  LineWriter writer;
  describe_line(writer, kind, described, names);
  return writer.line();
}

Operation read_operation(const Json& line, TraceNames& names, const std::string& place, Problems& problems) {
  Operation operation;
  try {
    auto [kind, action] = kinds()[read_kind(line)];
    operation.action = action;
    LineReader reader;
    describe_line(reader, kind, operation, names);
    reader.read(line, place, problems);
  } catch (const InputError& error) {
    problems.add(place, error.what());
  }
  return operation;
}

}  // namespace lockstep::workloads
