#include "workloads/formats/chakra/issue_order.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <queue>
#include <set>
#include <unordered_map>
#include <utility>

#include "common/overloaded.hpp"
#include "common/text.hpp"

namespace lockstep::workloads::chakra {
namespace {

// Round figures for a recent GPU and its NIC. They decide only which of two tasks is likely to be ready
// first; no result is timed with them.
constexpr double rough_flops_per_s = 5e14;
constexpr ByteRate rough_memory_rate{2e12};
constexpr ByteRate rough_network_rate{5e10};
constexpr Seconds rough_latency{1e-5};

Seconds rough_duration(const Operation& operation, Bytes bytes) {
  const auto* compute = std::get_if<Compute>(&operation.action);
  if (compute == nullptr) {
    return rough_latency + bytes / rough_network_rate;
  }
  const Seconds arithmetic{model_flops(compute->kernel) / rough_flops_per_s};
  return std::visit(
      Overloaded{[](const Timed& timed) { return timed.duration; },
                 [](const HostCopy& copy) { return copy.bytes / rough_network_rate; },
                 [](const MemoryPass& pass) { return pass.bytes / rough_memory_rate; },
                 [&](const Work& work) { return std::max(arithmetic, work.bytes / rough_memory_rate); },
                 [&](const auto&) { return arithmetic; }},
      compute->kernel);
}

template <class T>
using LeastFirst = std::priority_queue<T, std::vector<T>, std::greater<>>;

struct TaskId {
  int rank = 0;
  int index = 0;

  auto operator<=>(const TaskId&) const = default;
};

/// Tasks that run as one: a kernel, or the members' parts of a collective or a message.
using Match = std::vector<TaskId>;

/// Runs one match at a time: a group, or one stream of one rank.
struct Lane {
  Match running;
  /// By the lowest index among their tasks.
  std::multimap<int, Match> waiting;
  bool was_used = false;
  bool has_changed = false;
};

struct RankState {
  TaskLists dependents;
  std::vector<int> awaited;
  /// When each task started, counted in the instants at which anything happened; 0 until it has.
  std::vector<int> instant;
  std::unordered_map<int, int> arrivals_on_channel;
  std::unordered_map<int, int> lane_of_stream;
};

class Scheduler {
 public:
  Scheduler(Graph& graph, const Progress& progress) : graph_(graph), lanes_(graph.groups.size()) {
    size_t all_tasks = 0;
    for (int rank = 0; rank < std::ssize(graph.ranks); ++rank) {
      const RankGraph& tasks = graph.ranks[rank];
      RankState state{tasks.dependencies.inverse(), {}, std::vector<int>(tasks.tasks.size())};
      for (int index = 0; index < std::ssize(tasks.tasks); ++index) {
        if (state.awaited.emplace_back(static_cast<int>(tasks.dependencies[index].size())) == 0) {
          ready_.push({rank, index});
        }
      }
      ranks_.push_back(std::move(state));
      all_tasks += tasks.tasks.size();
    }
    admitted_ = Meter(progress, all_tasks);
  }

  IssueOrder run(Warnings& warnings) {
    do {
      ++instant_;
      admit_ready_tasks();
      start_idle_lanes();
    } while (end_next_matches());
    if (!incomplete_.empty()) {
      refuse_stall();
    }
    if (uneven_matches_ > 0) {
      warnings.push_back(
          fmt::format("ranks give different comm_size for {} all-to-alls or messages; the largest was used",
                      with_commas(uneven_matches_)));
    }
    for (const RankState& state : ranks_) {
      std::vector<int>& tasks = order_.tasks_of_rank.emplace_back(state.instant.size());
      std::iota(tasks.begin(), tasks.end(), 0);
      std::stable_sort(tasks.begin(), tasks.end(),
                       [&](int a, int b) { return state.instant[a] < state.instant[b]; });
    }
    return std::move(order_);
  }

 private:
  Task& task(TaskId id) const { return graph_.ranks[id.rank].tasks[id.index]; }
  const Operation& operation(TaskId id) const { return graph_.operations[task(id).operation]; }

  void release_dependents(TaskId id) {
    RankState& state = ranks_[id.rank];
    for (const int dependent : state.dependents[id.index]) {
      if (--state.awaited[dependent] == 0) {
        ready_.push({id.rank, dependent});
      }
    }
  }

  void admit_ready_tasks() {
    while (!ready_.empty()) {
      const TaskId id = ready_.top();
      ready_.pop();
      admitted_.add();
      if (std::holds_alternative<Mark>(operation(id).action)) {
        ranks_[id.rank].instant[id.index] = instant_;
        release_dependents(id);
      } else if (const std::optional<int> channel = task(id).channel) {
        arrive(id, *channel);
      } else {
        const auto [lane, is_new] =
            ranks_[id.rank].lane_of_stream.try_emplace(operation(id).stream, static_cast<int>(lanes_.size()));
        lanes_.resize(lanes_.size() + (is_new ? 1 : 0));
        queue(lane->second, {id});
      }
    }
  }

  void arrive(TaskId id, int channel) {
    const auto match =
        incomplete_.try_emplace({channel, ranks_[id.rank].arrivals_on_channel[channel]++}).first;
    match->second.push_back(id);
    const int group = graph_.channels[channel].group;
    if (match->second.size() == graph_.groups[group].ranks.size()) {
      agree_on_size(match->second);
      queue(group, std::move(match->second));
      incomplete_.erase(match);
    }
  }

  void agree_on_size(const Match& match) {
    const auto by_size = [&](TaskId a, TaskId b) { return task(a).bytes < task(b).bytes; };
    const auto [smallest, largest] = std::minmax_element(match.begin(), match.end(), by_size);
    const Bytes bytes = task(*largest).bytes;
    uneven_matches_ += task(*smallest).bytes == bytes ? 0 : 1;
    for (const TaskId id : match) {
      task(id).bytes = bytes;
    }
  }

  void queue(int lane, Match match) {
    const auto by_index = [](TaskId a, TaskId b) { return a.index < b.index; };
    const int priority = std::min_element(match.begin(), match.end(), by_index)->index;
    lanes_[lane].waiting.emplace(priority, std::move(match));
    note_change(lane);
  }

  void note_change(int lane) {
    if (!std::exchange(lanes_[lane].has_changed, true)) {
      changed_lanes_.push_back(lane);
    }
  }

  void start_idle_lanes() {
    std::ranges::sort(changed_lanes_);
    for (const int index : changed_lanes_) {
      Lane& lane = lanes_[index];
      lane.has_changed = false;
      if (!lane.running.empty() || lane.waiting.empty()) {
        continue;
      }
      lane.running = std::move(lane.waiting.extract(lane.waiting.begin()).mapped());
      for (const TaskId id : lane.running) {
        ranks_[id.rank].instant[id.index] = instant_;
      }
      const TaskId first = lane.running.front();
      endings_.emplace(now_ + rough_duration(operation(first), task(first).bytes), index);
      if (!std::exchange(lane.was_used, true) && index < std::ssize(graph_.groups)) {
        order_.groups_by_first_use.push_back(index);
      }
    }
    changed_lanes_.clear();
  }

  /// Returns false once nothing is running.
  bool end_next_matches() {
    if (endings_.empty()) {
      return false;
    }
    for (now_ = endings_.top().first; !endings_.empty() && endings_.top().first == now_; endings_.pop()) {
      const int lane = endings_.top().second;
      for (const TaskId id : lanes_[lane].running) {
        release_dependents(id);
      }
      lanes_[lane].running.clear();
      note_change(lane);
    }
    return true;
  }

  std::string mention(TaskId id) const {
    return fmt::format("node {} {}", task(id).node_id, quote(operation(id).name));
  }

  /// The first task of `rank` on the channel that has yet to become ready.
  std::optional<TaskId> next_on_channel(int rank, int channel) const {
    for (TaskId id{rank, 0}; id.index < std::ssize(ranks_[rank].awaited); ++id.index) {
      if (task(id).channel == channel && ranks_[rank].awaited[id.index] > 0) {
        return id;
      }
    }
    return std::nullopt;
  }

  [[noreturn]] void refuse_stall() const {
    constexpr size_t most_examined = 1000;
    constexpr size_t most_shown = 6;
    std::vector<std::string> unmatched;
    std::vector<std::string> circular;
    for (const auto& [key, match] : incomplete_) {
      const Channel& channel = graph_.channels[key.first];
      const std::vector<int>& members = graph_.groups[channel.group].ranks;
      std::set<int> absent(members.begin(), members.end());
      for (const TaskId id : match) {
        absent.erase(id.rank);
      }
      const std::string waiter = fmt::format("rank {}, {} ({}) waits for rank {}", match.front().rank,
                                             mention(match.front()), channel.label, *absent.begin());
      if (const std::optional<TaskId> partner = next_on_channel(*absent.begin(), key.first)) {
        circular.push_back(fmt::format("{}, which cannot reach {}", waiter, mention(*partner)));
      } else {
        unmatched.push_back(waiter + ", which has no node to match it");
      }
      if (unmatched.size() + circular.size() == most_examined) {
        break;
      }
    }
    // What has no match is the cause of whatever else is stuck.
    std::vector<std::string>& shown = unmatched.empty() ? circular : unmatched;
    shown.resize(std::min(shown.size(), most_shown));
    throw InputError(fmt::format(
        "{}:\n  {}",
        unmatched.empty() ? "ranks wait for each other in a cycle"
                          : "communication has no match (a file may be truncated, or of another trace)",
        join(shown, "\n  ")));
  }

  Graph& graph_;
  std::vector<RankState> ranks_;
  /// Those of the groups come first, with the groups' indices.
  std::vector<Lane> lanes_;
  std::vector<int> changed_lanes_;
  LeastFirst<TaskId> ready_;
  /// By channel, and by how many came before on it.
  std::map<std::pair<int, int>, Match> incomplete_;
  LeastFirst<std::pair<Seconds, int>> endings_;
  Seconds now_;
  int instant_ = 0;
  int uneven_matches_ = 0;
  IssueOrder order_;
  Meter admitted_;
};

}  // namespace

IssueOrder choose_issue_order(Graph& graph, Warnings& warnings, const Progress& progress) {
  return Scheduler(graph, progress).run(warnings);
}

}  // namespace lockstep::workloads::chakra
