// A Chakra trace between its files and a Trace: each rank's nodes as tasks with dependencies, in
// Lockstep's terms but not yet in an order of issue.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/errors.hpp"
#include "common/progress.hpp"
#include "workloads/formats/chakra/folder.hpp"
#include "workloads/trace/trace.hpp"

namespace lockstep::workloads::chakra {

/// The stream of communication whose file names none: one is chosen for its group later.
constexpr int stream_of_group = -1;

/// Ranks that communicate: a process group, or a sender and its receiver.
struct Group {
  std::vector<int> ranks;
  bool pair = false;
  /// The communicator that it belonged to, if Lockstep wrote the trace.
  std::string communicator;
};

/// Communication that can match: the k-th task on a channel meets the k-th of the group's other ranks.
struct Channel {
  int group = 0;
  /// For messages: `tag 3`, `pg_name "5"`.
  std::string label;
};

struct Task {
  std::uint64_t node_id = 0;
  /// In Graph::operations. A Mark takes no time and no stream, and only passes dependencies on.
  int operation = 0;
  std::optional<int> channel;
  Bytes bytes;
};

/// Lists of numbers, one for each task, stored end to end.
class TaskLists {
 public:
  void push_back(std::span<const int> list) {
    items_.insert(items_.end(), list.begin(), list.end());
    ends_.push_back(items_.size());
  }

  std::span<const int> operator[](size_t task) const {
    return {items_.data() + ends_[task], items_.data() + ends_[task + 1]};
  }

  /// For each task, the tasks whose lists hold it.
  TaskLists inverse() const;

  bool operator==(const TaskLists&) const = default;

 private:
  std::vector<int> items_;
  std::vector<size_t> ends_ = {0};
};

struct RankGraph {
  /// Every task comes after those that it depends on, and otherwise by its node's id.
  std::vector<Task> tasks;
  TaskLists dependencies;
};

struct Graph {
  std::vector<RankGraph> ranks;
  /// What tasks do, each stored once. They lack their events, communicators and sizes.
  std::vector<Operation> operations;
  std::vector<Group> groups;
  std::vector<Channel> channels;
  std::vector<std::string> streams;
  std::vector<Load> loads;
};

/// Throws InputError with the file and the node. `progress` is told the fraction of the files read.
Graph read_graph(const Files& files, Warnings& warnings, const Progress& progress);

}  // namespace lockstep::workloads::chakra
