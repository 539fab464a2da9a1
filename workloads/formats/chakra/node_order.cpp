#include "workloads/formats/chakra/node_order.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <optional>
#include <queue>
#include <unordered_map>

#include "common/text.hpp"

namespace lockstep::workloads::chakra {
namespace {

/// Finds nodes by their ids. Most files count them up from some number, and need no table.
class Positions {
 public:
  explicit Positions(const std::deque<Node>& nodes) : first_id_(nodes.empty() ? 0 : nodes.front().id) {
    for (const Node& node : nodes) {
      if (table_.empty() && node.id == first_id_ + counted_) {
        ++counted_;
      } else if (find(node.id)) {
        throw InputError(
            fmt::format("{} has the id of an earlier node; ids must be distinct", mention(node)));
      } else {
        table_.emplace(node.id, static_cast<int>(counted_ + table_.size()));
      }
    }
  }

  std::optional<int> find(std::uint64_t id) const {
    if (id - first_id_ < counted_) {
      return static_cast<int>(id - first_id_);
    }
    const auto found = table_.find(id);
    return found != table_.end() ? std::optional(found->second) : std::nullopt;
  }

 private:
  std::uint64_t first_id_;
  size_t counted_ = 0;
  std::unordered_map<std::uint64_t, int> table_;
};

void resolve_dependencies(const std::deque<Node>& nodes, SortedNodes& sorted) {
  const Positions position_of_id(nodes);
  // In PyTorch's traces a control dependency names the caller, which may end after what it called. Chakra's
  // converter has already turned the order of calls into data dependencies.
  const bool from_pytorch =
      std::any_of(nodes.begin(), nodes.end(), [](const Node& node) { return node.from_pytorch; });
  std::vector<int> positions;
  for (const Node& node : nodes) {
    positions.clear();
    for (const std::uint64_t id : node.data_deps) {
      const std::optional<int> found = position_of_id.find(id);
      if (!found) {
        throw InputError(fmt::format("{} depends on node {}, which is not in the file; is it truncated?",
                                     mention(node), id));
      }
      positions.push_back(*found);
    }
    for (const std::uint64_t id : node.ctrl_deps) {
      const std::optional<int> found = position_of_id.find(id);
      if (!found) {
        ++sorted.dangling_control_dependencies;
      } else if (!from_pytorch) {
        positions.push_back(*found);
      }
    }
    sorted.dependencies.push_back(positions);
  }
}

/// Every node that is still waiting waits for another such node, so following them must come round.
[[noreturn]] void refuse_cycle(const std::deque<Node>& nodes, const TaskLists& dependencies,
                               const std::vector<size_t>& awaited) {
  const auto is_waiting = [&](int position) { return awaited[position] > 0; };
  const auto next = [&](int position) {
    return *std::find_if(dependencies[position].begin(), dependencies[position].end(), is_waiting);
  };
  int start = 0;
  while (!is_waiting(start)) {
    ++start;
  }
  for (std::vector<bool> seen(nodes.size()); !seen[start]; start = next(start)) {
    seen[start] = true;
  }
  constexpr size_t most_shown = 8;
  std::vector<std::string> cycle = {mention(nodes[start])};
  for (int position = next(start); position != start && cycle.size() <= most_shown;
       position = next(position)) {
    cycle.push_back(cycle.size() < most_shown ? mention(nodes[position]) : "...");
  }
  throw InputError(
      fmt::format("its dependencies form a cycle: {} needs {}", join(cycle, " needs "), cycle.front()));
}

}  // namespace

TaskLists TaskLists::inverse() const {
  TaskLists inverse;
  inverse.ends_.assign(ends_.size(), 0);
  for (const int item : items_) {
    ++inverse.ends_[item + 1];
  }
  std::partial_sum(inverse.ends_.begin(), inverse.ends_.end(), inverse.ends_.begin());
  inverse.items_.resize(items_.size());
  std::vector<size_t> next_slot = inverse.ends_;
  for (size_t task = 0; task + 1 < ends_.size(); ++task) {
    for (const int item : (*this)[task]) {
      inverse.items_[next_slot[item]++] = static_cast<int>(task);
    }
  }
  return inverse;
}

std::string mention(const Node& node) {
  return fmt::format("node {} {}", node.id, quote(node.name));
}

SortedNodes sort_nodes(const std::deque<Node>& nodes) {
  SortedNodes sorted;
  resolve_dependencies(nodes, sorted);
  const TaskLists dependents = sorted.dependencies.inverse();

  using IdAndPosition = std::pair<std::uint64_t, int>;
  std::priority_queue<IdAndPosition, std::vector<IdAndPosition>, std::greater<>> free_to_go;
  std::vector<size_t> awaited;
  for (int position = 0; position < std::ssize(nodes); ++position) {
    if (awaited.emplace_back(sorted.dependencies[position].size()) == 0) {
      free_to_go.emplace(nodes[position].id, position);
    }
  }
  while (!free_to_go.empty()) {
    sorted.order.push_back(free_to_go.top().second);
    free_to_go.pop();
    for (const int dependent : dependents[sorted.order.back()]) {
      if (--awaited[dependent] == 0) {
        free_to_go.emplace(nodes[dependent].id, dependent);
      }
    }
  }
  if (sorted.order.size() < nodes.size()) {
    refuse_cycle(nodes, sorted.dependencies, awaited);
  }
  return sorted;
}

}  // namespace lockstep::workloads::chakra
