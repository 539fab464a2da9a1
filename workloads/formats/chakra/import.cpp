#include "workloads/formats/chakra/import.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "workloads/formats/chakra/frontier.hpp"
#include "workloads/formats/chakra/graph.hpp"
#include "workloads/formats/chakra/issue_order.hpp"
#include "workloads/formats/native/trace_names.hpp"
#include "workloads/trace/events.hpp"
#include "workloads/trace/implied_overhead.hpp"

namespace lockstep::workloads::chakra {
namespace {

/// Gathers groups into communicators: every rank's first group into one, its second into the next, and so
/// on. Returns each group's communicator.
std::vector<int> gather_communicators(const Graph& graph, const IssueOrder& order, Trace& trace) {
  using Series = std::pair<std::string, bool>;
  // How many communicators of a series each rank has had, as member or sender, and as receiver.
  std::map<Series, std::unordered_map<int, std::array<int, 2>>> taken;
  std::map<std::pair<Series, int>, int> communicator_of_turn;
  std::vector<int> communicator_of_group(graph.groups.size());
  for (const int index : order.groups_by_first_use) {
    const Group& group = graph.groups[index];
    const Series series{group.communicator, group.pair};
    auto& taken_by_rank = taken[series];
    const auto taken_by = [&](size_t place) -> int& {
      return taken_by_rank[group.ranks[place]][group.pair ? place : 0];
    };
    int turn = 0;
    for (size_t place = 0; place < group.ranks.size(); ++place) {
      turn = std::max(turn, taken_by(place));
    }
    for (size_t place = 0; place < group.ranks.size(); ++place) {
      taken_by(place) = turn + 1;
    }
    const auto [known, is_new] =
        communicator_of_turn.try_emplace({series, turn}, static_cast<int>(trace.communicators.size()));
    if (is_new) {
      const std::string numbered = fmt::format("{} {}", group.pair ? "peer" : "group", turn + 1);
      trace.communicators.push_back({group.communicator.empty() ? numbered : group.communicator, group.pair});
    }
    trace.communicators[known->second].groups.push_back(group.ranks);
    communicator_of_group[index] = known->second;
  }
  return communicator_of_group;
}

class TraceBuilder {
 public:
  TraceBuilder(const Graph& graph, const IssueOrder& order) : graph_(graph), order_(order) {
    communicator_of_group_ = gather_communicators(graph, order, trace_);
    for (const std::string& stream : graph.streams) {
      streams_.add(stream);
    }
  }

  Trace build(const Progress& progress) {
    Meter built(progress, graph_.ranks.size());
    for (int rank = 0; rank < std::ssize(graph_.ranks); ++rank, built.add()) {
      if (rank > 0 && issues_alike(rank - 1, rank)) {
        trace_.program_of_rank.push_back(trace_.program_of_rank.back());
        continue;
      }
      std::vector<Operation> operations = operations_of(rank);
      add_events(operations, trace_);
      trace_.program_of_rank.push_back(program_with(std::move(operations), rank));
    }
    trace_.streams = streams_.all();
    trace_.loads = graph_.loads;
    return std::move(trace_);
  }

 private:
  int communicator_of(const Task& task) const {
    return task.channel ? communicator_of_group_[graph_.channels[*task.channel].group] : -1;
  }

  /// Neighbouring ranks mostly do, which spares building their operations only to compare them.
  bool issues_alike(int one, int other) const {
    const auto same = [&](const Task& a, const Task& b) {
      return a.operation == b.operation && a.bytes == b.bytes && communicator_of(a) == communicator_of(b);
    };
    return order_.tasks_of_rank[one] == order_.tasks_of_rank[other] &&
           graph_.ranks[one].dependencies == graph_.ranks[other].dependencies &&
           std::ranges::equal(graph_.ranks[one].tasks, graph_.ranks[other].tasks, same);
  }

  Operation operation_of(const Task& task) {
    Operation operation = graph_.operations[task.operation];
    if (!task.channel) {
      return operation;
    }
    const int communicator = communicator_of(task);
    std::visit(
        [&](auto& action) {
          if constexpr (requires { action.communicator; }) {
            action.communicator = communicator;
            action.bytes = task.bytes;
          }
        },
        operation.action);
    if (operation.stream == stream_of_group) {
      const bool sends = std::holds_alternative<Send>(operation.action);
      const bool receives = std::holds_alternative<Receive>(operation.action);
      const char* direction = sends ? "to " : (receives ? "from " : "");
      operation.stream = streams_.index_of(direction + trace_.communicators[communicator].name);
    }
    return operation;
  }

  /// Their `after` holds positions.
  std::vector<Operation> operations_of(int rank) {
    const RankGraph& graph = graph_.ranks[rank];
    std::vector<Operation> operations;
    // What must have ended for each task to count as done, and what each stream has waited for already.
    std::vector<Frontier> end_of_task(graph.tasks.size());
    std::unordered_map<int, Frontier> passed_by_stream;
    const auto issue = [&](Operation operation, const Frontier& needed) {
      for (const Frontier::Point point : needed.points()) {
        if (point.stream != operation.stream && passed_by_stream[operation.stream].add(point)) {
          operation.after.push_back(point.position);
        }
      }
      std::sort(operation.after.begin(), operation.after.end());
      operations.push_back(std::move(operation));
      return Frontier::Point{operations.back().stream, static_cast<int>(operations.size()) - 1};
    };

    Frontier everything;
    for (const int index : order_.tasks_of_rank[rank]) {
      Frontier needed;
      for (const int dependency : graph.dependencies[index]) {
        needed.add(end_of_task[dependency]);
      }
      Operation operation = operation_of(graph.tasks[index]);
      if (std::holds_alternative<Mark>(operation.action)) {
        end_of_task[index] = std::move(needed);
      } else {
        end_of_task[index].add(issue(std::move(operation), needed));
        everything.add(end_of_task[index]);
      }
    }
    // The breakdown divides up the main stream's time, so that stream lasts as long as the others.
    issue({"end of the step"}, everything);
    return operations;
  }

  int program_with(std::vector<Operation> operations, int rank) {
    size_t hash = 0;
    for (const Operation& operation : operations) {
      const auto* compute = std::get_if<Compute>(&operation.action);
      const auto* timed = compute != nullptr ? std::get_if<Timed>(&compute->kernel) : nullptr;
      hash = 31 * hash + std::hash<std::string>{}(operation.name) + operation.stream +
             std::hash<double>{}(timed != nullptr ? timed->duration.value : 0);
    }
    std::vector<int>& similar = programs_of_hash_[hash];
    for (const int program : similar) {
      if (trace_.blocks[program].operations == operations) {
        return program;
      }
    }
    similar.push_back(static_cast<int>(trace_.blocks.size()));
    trace_.blocks.push_back({fmt::format("program of rank {}", rank), std::move(operations)});
    return similar.back();
  }

  const Graph& graph_;
  const IssueOrder& order_;
  Trace trace_;
  NameList streams_{"stream"};
  std::vector<int> communicator_of_group_;
  std::unordered_map<size_t, std::vector<int>> programs_of_hash_;
};

}  // namespace

Trace read_files(const Files& files, Warnings& warnings, const Progress& progress) {
  // Each step takes about twice as long as all that follow it.
  Remainder work(progress);
  Graph graph = read_graph(files, warnings, work.take(1.5));
  try {
    const IssueOrder order = choose_issue_order(graph, warnings, work.take(1.5));
    Trace trace = TraceBuilder(graph, order).build(work.take(1));
    check(trace);
    add_implied_overhead(trace);
    return trace;
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", files.folder, error.what()));
  }
}

}  // namespace lockstep::workloads::chakra
