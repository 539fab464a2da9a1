#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "common/input/keys.hpp"
#include "common/text.hpp"
#include "workloads/formats/native/native.hpp"
#include "workloads/formats/native/operation_line.hpp"
#include "workloads/formats/native/rank_list.hpp"
#include "workloads/trace/implied_overhead.hpp"

namespace lockstep::workloads {
namespace {

/// A value that is read later, once the names and the number of ranks are known.
struct Deferred {
  const Json* json = nullptr;
};

}  // namespace
}  // namespace lockstep::workloads

template <>
struct lockstep::detail::Codec<lockstep::workloads::Deferred> {
  static void read_value(workloads::Deferred& value, const Json& json, Range, const std::string&, Problems&) {
    value = {&json};
  }
  static void write(const workloads::Deferred&, Json&) {}
  static void write_schema(Range, Json&) {}
};

namespace lockstep::workloads {
namespace {

struct ProgramItem {
  std::string block;
  std::optional<Deferred> ranks;
};

void describe(Keys& keys, ProgramItem& item) {
  keys.require("block", item.block, "The block that these ranks run");
  keys.optional("ranks", item.ranks, "A list of ranks; all of them if absent");
}

struct CommunicatorItem {
  std::string name;
  std::optional<std::vector<Deferred>> groups;
  std::optional<std::vector<Deferred>> pairs;
  std::optional<Deferred> offsets;
};

void describe(Keys& keys, CommunicatorItem& item) {
  keys.require("name", item.name, "What operations call it");
  keys.optional("groups", item.groups, "The groups of its collectives; one of all ranks if absent");
  keys.optional("pairs", item.pairs, "Senders and their receivers, instead of groups");
  keys.optional("offsets", item.offsets, "The groups or pairs are repeated, shifted by each of these");
}

struct LoadItem {
  std::string name;
  std::vector<double> factors;
};

void describe(Keys& keys, LoadItem& item) {
  keys.require("name", item.name, "What operations call it");
  keys.require("factors", item.factors, "One for each rank, or a pattern that repeats");
}

struct BlockItem {
  std::string name;
  std::vector<Deferred> operations;
};

void describe(Keys& keys, BlockItem& item) {
  keys.require("name", item.name, "What programs and calls call it");
  keys.require("operations", item.operations, "In the order of issue");
}

struct Document {
  int version = 0;
  std::optional<std::string> description;
  int ranks = 0;
  std::vector<ProgramItem> programs;
  std::vector<CommunicatorItem> communicators;
  std::optional<std::vector<std::string>> streams;
  std::optional<std::vector<std::string>> events;
  std::vector<LoadItem> loads;
  std::vector<BlockItem> blocks;
};

void describe(Keys& keys, Document& document) {
  keys.add("format_version", document.version, 1, "Of this format", at_least(1));
  keys.optional("description", document.description, "For people");
  keys.require("ranks", document.ranks, "How many ranks there are", between(1, limits::gpus));
  keys.require("programs", document.programs, "Which ranks run which block");
  keys.add("communicators", document.communicators, {}, "Families of groups");
  keys.optional("streams", document.streams,
                "Every stream, the main one first; if absent, use declares them");
  keys.optional("events", document.events, "Every event; if absent, use declares them");
  keys.add("loads", document.loads, {}, "Factors by rank");
  keys.require("blocks", document.blocks, "Sequences of operations");
}

class TraceReader {
 public:
  TraceReader(const Document& document, Problems& problems) : document_(document), problems_(problems) {}

  Trace read() {
    problems_.attempt([&] { declare_names(); });
    if (problems_.count() > 0) {
      return {};
    }
    read_programs();
    for (const CommunicatorItem& item : document_.communicators) {
      at("communicator " + quote(item.name), [&] { read_communicator(item); });
    }
    for (const LoadItem& item : document_.loads) {
      at("load " + quote(item.name), [&] { read_load(item); });
    }
    for (const BlockItem& item : document_.blocks) {
      read_block(item);
    }
    trace_.streams = names_.streams.all();
    trace_.events = names_.events.all();
    return std::move(trace_);
  }

 private:
  /// Compact lists may expand to this many numbers in all: 32 for each rank of the largest job.
  static constexpr size_t most_numbers = size_t{32} * limits::gpus;
  /// One mistake can recur on every line, so reading stops after this many.
  static constexpr size_t most_problems = 20;

  void at(const std::string& place, const std::function<void()>& read_part) {
    try {
      if (problems_.count() < most_problems) {
        read_part();
      }
    } catch (const InputError& error) {
      problems_.add(place, error.what());
    }
  }

  void declare_names() {
    const auto declare = [](const auto& items, NameList& list) {
      for (const auto& item : items) {
        list.add(item.name);
      }
      list.close();
    };
    declare(document_.blocks, names_.blocks);
    declare(document_.communicators, names_.communicators);
    declare(document_.loads, names_.loads);

    const auto declare_if_listed = [](const std::optional<std::vector<std::string>>& listed, NameList& list) {
      if (listed) {
        for (const std::string& name : *listed) {
          list.add(name);
        }
        list.close();
      }
    };
    declare_if_listed(document_.streams, names_.streams);
    declare_if_listed(document_.events, names_.events);
    if (names_.streams.all().empty()) {
      names_.streams.add(trace_.streams[main_stream]);
    }
  }

  void spend(size_t numbers) {
    numbers_ += numbers;
    if (numbers_ > most_numbers) {
      throw InputError(
          fmt::format("the trace's lists of ranks and factors expand past the limit of {} numbers",
                      with_commas(most_numbers)));
    }
  }

  int checked_rank(double rank) const {
    if (rank < 0 || rank >= document_.ranks || rank != static_cast<int>(rank)) {
      throw InputError(fmt::format("there is no rank {}; the ranks are 0 to {}", rank, document_.ranks - 1));
    }
    return static_cast<int>(rank);
  }

  std::vector<int> read_ranks(const Json& json) {
    const auto is_number = [](const Json& item) { return item.is_number(); };
    std::vector<int> ranks;
    if (json.is_string()) {
      ranks = parse_rank_list(json.get<std::string>());
    } else if (json.is_array() && !json.empty() && std::all_of(json.begin(), json.end(), is_number)) {
      for (const Json& rank : json) {
        ranks.push_back(checked_rank(rank.get<double>()));
      }
    } else {
      throw InputError(fmt::format(R"({} is not a list of ranks like "0-7" or [0, 4])", brief(json)));
    }
    spend(ranks.size());
    for (const int rank : ranks) {
      checked_rank(rank);
    }
    return ranks;
  }

  std::vector<int> all_ranks() { return read_ranks(fmt::format("0-{}", document_.ranks - 1)); }

  void read_programs() {
    constexpr int none = -1;
    std::vector<int>& programs = trace_.program_of_rank;
    programs.assign(document_.ranks, none);
    for (size_t index = 0; index < document_.programs.size(); ++index) {
      at(fmt::format("programs.{}", index), [&] {
        const ProgramItem& item = document_.programs[index];
        const int block = names_.blocks.index_of(item.block);
        for (const int rank : item.ranks ? read_ranks(*item.ranks->json) : all_ranks()) {
          if (std::exchange(programs[rank], block) != none) {
            throw InputError(fmt::format("rank {} already has a program; list each rank once", rank));
          }
        }
      });
    }
    const auto idle = std::find(programs.begin(), programs.end(), none);
    if (idle != programs.end() && problems_.count() == 0) {
      problems_.add("programs",
                    fmt::format("rank {} has none; list each rank once", idle - programs.begin()));
    }
  }

  void read_communicator(const CommunicatorItem& item) {
    if (item.groups && item.pairs) {
      throw InputError(R"(give "groups" or "pairs", not both)");
    }
    std::vector<std::vector<int>> listed;
    if (const auto& lists = item.pairs ? item.pairs : item.groups) {
      for (const Deferred& list : *lists) {
        listed.push_back(read_ranks(*list.json));
      }
    } else {
      listed = {all_ranks()};
    }
    Communicator communicator{item.name, item.pairs.has_value()};
    for (const int offset : item.offsets ? read_ranks(*item.offsets->json) : std::vector{0}) {
      for (const std::vector<int>& group : listed) {
        spend(group.size());
        for (int& rank : communicator.groups.emplace_back(group)) {
          rank = checked_rank(rank + offset);
        }
      }
    }
    trace_.communicators.push_back(std::move(communicator));
  }

  void read_load(const LoadItem& item) {
    if (item.factors.empty() || document_.ranks % item.factors.size() != 0) {
      throw InputError(fmt::format("{} factors do not repeat evenly over {} ranks; give one for each rank",
                                   item.factors.size(), document_.ranks));
    }
    spend(document_.ranks);
    Load load{item.name};
    for (int rank = 0; rank < document_.ranks; ++rank) {
      load.of_rank.push_back(item.factors[rank % item.factors.size()]);
    }
    trace_.loads.push_back(std::move(load));
  }

  void read_block(const BlockItem& item) {
    Block block{item.name};
    const std::string prefix = fmt::format("block {}, operations.", quote(item.name));
    for (size_t index = 0; index < item.operations.size() && problems_.count() < most_problems; ++index) {
      block.operations.push_back(
          read_operation(*item.operations[index].json, names_, prefix + std::to_string(index), problems_));
    }
    trace_.blocks.push_back(std::move(block));
  }

  const Document& document_;
  Problems& problems_;
  TraceNames names_;
  Trace trace_;
  size_t numbers_ = 0;
};

/// A later version may have other keys, so this comes before any complaint about them.
void check_version(const Json& json, Problems& problems) {
  const auto version = json.find("format_version");
  if (version != json.end() && version->is_number() && version->get<double>() > native_format_version) {
    problems.add("format_version", fmt::format("{} is newer than the {} that this Lockstep reads; upgrade it",
                                               brief(*version), native_format_version));
  }
}

}  // namespace

Trace parse_native(std::string_view text, const std::string& source, const Progress& progress) {
  // Parsing and reading the keys each take about twice as long as the rest.
  Meter passes(progress, 5);
  const Json json = parse_json(
      text, source, std::max(limits::json_values, std::ssize(text) / limits::trace_bytes_per_value));
  passes.add(2);
  Problems problems;
  check_version(json, problems);
  problems.throw_if_any(source);

  Document document;
  Keys keys;
  describe(keys, document);
  problems.attempt([&] { keys.read(json, "", problems); });
  problems.throw_if_any(source);
  passes.add(2);

  Trace trace = TraceReader(document, problems).read();
  problems.throw_if_any(source);
  problems.attempt([&] { check(trace); });
  problems.throw_if_any(source);
  if (document.version == 1) {
    add_implied_overhead(trace);
  }
  return trace;
}

}  // namespace lockstep::workloads
