#include "workloads/formats/chakra/graph.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <numeric>
#include <set>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "common/input/files.hpp"
#include "common/names.hpp"
#include "common/overloaded.hpp"
#include "common/text.hpp"
#include "workloads/formats/chakra/node_order.hpp"
#include "workloads/formats/chakra/translator.hpp"

namespace lockstep::workloads::chakra {
namespace {

double required(const std::optional<double>& attribute, const char* name) {
  if (!attribute) {
    throw InputError(fmt::format("it has no {} attribute", name));
  }
  return *attribute;
}

class GraphReader {
 public:
  explicit GraphReader(const Files& files)
      : files_(files), ranks_(static_cast<int>(files.of_rank.size())), translator_(ranks_ > 1) {}

  void read_rank() {
    const std::string& file = files_.of_rank[rank()];
    read_nodes(file);
    try {
      for (size_t position = 0; Node & node : of_rank_.nodes) {
        if (infer_peer(node)) {
          of_rank_.messages[position].clear();
          operation_of_node_[position].reset();
        }
        ++position;
      }
      graph_.ranks.push_back(tasks_of(of_rank_.nodes));
    } catch (const InputError& error) {
      throw InputError(fmt::format("{} (rank {}): {}", file, rank(), error.what()));
    }
  }

  Graph finish(Warnings& warnings) {
    if (nodes_ == 0) {
      throw InputError(fmt::format("{}: the trace has no nodes; is it truncated?", files_.of_rank.front()));
    }
    translator_.report(warnings);
    graph_.operations = translator_.operations();
    graph_.streams = translator_.names().streams.all();
    grow_loads();
    return std::move(graph_);
  }

 private:
  /// The one being read.
  int rank() const { return static_cast<int>(graph_.ranks.size()); }

  void read_nodes(const std::string& file) {
    size_t count = 0;
    const auto visit = [&](const Node& node, bool is_same) {
      if (++nodes_ > most_nodes || static_cast<double>(count) >= most_nodes_in_a_file) {
        throw InputError(
            fmt::format("the trace goes past the limit of {} nodes, or {} in a file; trace one step",
                        abbreviated(most_nodes), abbreviated(most_nodes_in_a_file)));
      }
      if (ranks_ > 1 && !node.inputs.empty()) {
        listed_by_pytorch_.merge(pytorch_groups(node.inputs, ranks_));
      }
      if (!is_same) {
        operation_of_node_.resize(std::max(operation_of_node_.size(), count + 1));
        operation_of_node_[count].reset();
      }
      ++count;
    };
    const Header header = decode(read_bytes(file, limits::trace_file_bytes), file, of_rank_, visit);
    if (header.lockstep_ranks.value_or(ranks_) != ranks_) {
      throw InputError(
          fmt::format("{}: it is one of {} ranks, but the folder has files for {}; copy the trace again",
                      file, *header.lockstep_ranks, ranks_));
    }
  }

  /// Chakra's converter gives sends and receives a group, but no peer. Returns whether it found one.
  bool infer_peer(Node& node) {
    std::optional<double>& peer = node.type == NodeType::Send ? node.comm_dst : node.comm_src;
    if ((node.type != NodeType::Send && node.type != NodeType::Receive) || node.is_cpu_op || peer ||
        ranks_ == 1) {
      return false;
    }
    const auto listed = listed_by_pytorch_.find(node.pg_name);
    const std::vector<int> members = ranks_ == 2                          ? std::vector{0, 1}
                                     : listed != listed_by_pytorch_.end() ? listed->second
                                                                          : std::vector<int>{};
    if (members.size() == 2 && std::ranges::count(members, rank()) == 1) {
      peer = members[0] + members[1] - rank();
      translator_.note(
          "a send or a receive that names no peer, which was taken to be the only other rank of its group");
    }
    return peer.has_value();
  }

  RankGraph tasks_of(const std::deque<Node>& nodes) {
    const SortedNodes sorted = sort_nodes(nodes);
    if (sorted.dangling_control_dependencies > 0) {
      translator_.note("a control dependency on a node that is not in the file, which was passed over",
                       sorted.dangling_control_dependencies);
    }
    RankGraph graph;
    graph.tasks.reserve(nodes.size());
    std::vector<int> task_of_node(nodes.size());
    std::vector<int> dependencies;
    for (const int position : sorted.order) {
      dependencies.clear();
      for (const int dependency : sorted.dependencies[position]) {
        dependencies.push_back(task_of_node[dependency]);
      }
      const Node& node = nodes[position];
      Task task = task_of(node, operation_of_node_[position]);
      // In ASTRA-sim a message leaves whether or not its receiver is ready, and traces written for it rely
      // on that. So the receive is posted from the start, and a mark waits for it and for its dependencies.
      if (node.type == NodeType::Receive && task.channel && node.lockstep_op.empty()) {
        dependencies.push_back(static_cast<int>(graph.tasks.size()));
        graph.tasks.push_back(std::exchange(task, mark_for(node)));
        graph.dependencies.push_back({});
      }
      task_of_node[position] = static_cast<int>(graph.tasks.size());
      graph.tasks.push_back(task);
      graph.dependencies.push_back(dependencies);
    }
    return graph;
  }

  Task mark_for(const Node& node) { return {node.id, translator_.translate({.name = node.name})}; }

  Task task_of(const Node& node, std::optional<int>& operation) {
    try {
      operation = translator_.translate(node, operation);
      Task task{node.id, *operation};
      const auto meet = Overloaded{
          [&](const Compute& compute) { set_load(compute.load, node.lockstep_load); },
          [&](const Collective& collective) { join_collective(node, collective, task); },
          [&](const Send& send) {
            join_message(node, rank(), peer(node.comm_dst, "comm_dst"), send.communicator, task);
          },
          [&](const Receive& receive) {
            join_message(node, peer(node.comm_src, "comm_src"), rank(), receive.communicator, task);
          },
          [](const auto&) {}};
      std::visit(meet, translator_.operations()[task.operation].action);
      const bool is_alone =
          task.channel && graph_.groups[graph_.channels[*task.channel].group].ranks.size() == 1;
      return is_alone ? mark_for(node) : task;
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", mention(node), error.what()));
    }
  }

  int peer(const std::optional<double>& attribute, const char* name) const {
    if (required(attribute, name) >= ranks_) {
      throw InputError(
          fmt::format("{} is {}, but there are files only for ranks 0 to {}", name, *attribute, ranks_ - 1));
    }
    return static_cast<int>(*attribute);
  }

  std::string communicator_name(const Node& node, int communicator) const {
    return node.lockstep_op.empty() ? "" : translator_.names().communicators[communicator];
  }

  void join_message(const Node& node, int source, int destination, int communicator, Task& task) {
    const std::string name = communicator_name(node, communicator);
    const int group = group_index(fmt::format("{}>{} {}", source, destination, name), [&] {
      return source == destination ? Group{{source}} : Group{{source, destination}, true, name};
    });
    task.bytes = {required(node.comm_size, "comm_size")};
    task.channel = channel_index(group, fmt::format("tag {}", node.comm_tag.value_or(0)));
  }

  void join_collective(const Node& node, const Collective& collective, Task& task) {
    const std::string pg_name = node.pg_name.empty() ? "0" : node.pg_name;
    const int group = group_index("pg " + pg_name, [&] {
      return Group{members_of(pg_name), false, communicator_name(node, collective.communicator)};
    });
    if (!memberships_.contains({group, rank()})) {
      throw InputError(fmt::format("it runs on group {}, which does not list this rank", quote(pg_name)));
    }
    const bool is_barrier = comm_type_of(node) == CommType::Barrier;
    const double size = is_barrier ? 0 : required(node.comm_size, "comm_size");
    const size_t shards =
        collective.kind == CollectiveKind::AllGather ? graph_.groups[group].ranks.size() : 1;
    task.bytes = {size * static_cast<double>(shards)};
    // Only in an all-to-all may ranks differ in size.
    const bool any_size = collective.kind == CollectiveKind::AllToAll;
    const auto [known, is_new] =
        channel_of_collective_.try_emplace({group, collective.kind, any_size ? 0 : size});
    if (is_new) {
      const std::string of_size = any_size ? "" : fmt::format(" with comm_size {}", size);
      known->second = channel_index(
          group, fmt::format("{}{} on group {}", name_of(collective.kind), of_size, quote(pg_name)));
    }
    task.channel = known->second;
    set_load(collective.received_load, node.lockstep_load);
    set_load(collective.sent_load, node.lockstep_sent_load);
  }

  std::vector<int> members_of(const std::string& pg_name) {
    std::vector<int> members;
    if (listed_by_pytorch_.contains(pg_name)) {
      members = listed_by_pytorch_[pg_name];
    } else if (pg_name != "0") {
      if (!group_file_) {
        group_file_ = read_group_file(files_);
      }
      if (!group_file_->contains(pg_name)) {
        throw InputError(
            fmt::format(R"(pg_name is {0}, but no group file in {1} lists it; add one like {{{0}: [0, 1]}})",
                        quote(pg_name), files_.folder));
      }
      members = group_file_->at(pg_name);
    }
    if (members.empty()) {
      members.resize(ranks_);
      std::iota(members.begin(), members.end(), 0);
    }
    return members;
  }

  int group_index(const std::string& key, const std::function<Group()>& make) {
    const auto [known, is_new] = group_of_key_.try_emplace(key, static_cast<int>(graph_.groups.size()));
    if (is_new) {
      for (const int member : graph_.groups.emplace_back(make()).ranks) {
        memberships_.emplace(known->second, member);
      }
    }
    return known->second;
  }

  int channel_index(int group, const std::string& label) {
    const auto [known, is_new] =
        channel_of_key_.try_emplace({group, label}, static_cast<int>(graph_.channels.size()));
    if (is_new) {
      graph_.channels.push_back({group, label});
    }
    return known->second;
  }

  void grow_loads() {
    const std::vector<std::string>& names = translator_.names().loads.all();
    while (graph_.loads.size() < names.size()) {
      graph_.loads.push_back({names[graph_.loads.size()], std::vector<double>(ranks_, 1)});
    }
  }

  void set_load(std::optional<int> load, std::optional<double> factor) {
    if (load && factor) {
      grow_loads();
      graph_.loads[*load].of_rank[rank()] = *factor;
    }
  }

  const Files& files_;
  int ranks_;
  Translator translator_;
  Graph graph_;
  double nodes_ = 0;
  /// Of the rank being read.
  DecodedNodes of_rank_;
  /// Kept for as long as the node at each position stays the same.
  std::vector<std::optional<int>> operation_of_node_;
  /// By all that a collective's channel depends on: its group, its kind and its size.
  std::map<std::tuple<int, CollectiveKind, double>, int> channel_of_collective_;
  ProcessGroups listed_by_pytorch_;
  std::optional<ProcessGroups> group_file_;
  std::unordered_map<std::string, int> group_of_key_;
  std::set<std::pair<int, int>> memberships_;
  std::map<std::pair<int, std::string>, int> channel_of_key_;
};

}  // namespace

Graph read_graph(const Files& files, Warnings& warnings, const Progress& progress) {
  GraphReader reader(files);
  Meter read(progress, files.of_rank.size());
  for (size_t rank = 0; rank < files.of_rank.size(); ++rank) {
    reader.read_rank();
    read.add();
  }
  return reader.finish(warnings);
}

}  // namespace lockstep::workloads::chakra
