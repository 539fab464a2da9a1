#include "workloads/formats/chakra/export.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <cstdio>
#include <map>
#include <unordered_map>
#include <utility>

#include "common/errors.hpp"
#include "common/input/files.hpp"
#include "common/overloaded.hpp"
#include "common/text.hpp"
#include "workloads/formats/chakra/file.hpp"
#include "workloads/formats/chakra/frontier.hpp"
#include "workloads/formats/native/operation_line.hpp"

namespace lockstep::workloads::chakra {
namespace {

constexpr Bytes typical_node_size{200};

/// The least that a kernel moves through memory, for ASTRA-sim's roofline.
Bytes tensor_size(const Kernel& kernel) {
  const auto product = [](auto... factors) { return (static_cast<double>(factors) * ...); };
  const auto of_matmul = [&](const Matmul& k) {
    const double activations = product(k.batch, k.m, k.k) + product(k.batch, k.m, k.n);
    return activations * element_size(k.precision) + product(k.batch, k.k, k.n) * element_size(k.weights);
  };
  const auto of_attention = [&](const Attention& k) {
    const std::int64_t width = k.head_dim + k.value_dim;
    const Bytes forward = product(k.batch, k.heads, k.queries, width) * element_size(k.precision) +
                          product(k.batch, k.kv_heads, k.keys, width) * element_size(k.cache);
    return k.backward ? 2 * forward : forward;
  };
  return std::visit(Overloaded{of_matmul, of_attention, [](const Timed&) { return Bytes{}; },
                               [](const auto& sized) { return sized.bytes; }},
                    kernel);
}

CommType comm_type(CollectiveKind kind) {
  constexpr std::array types = {CommType::AllReduce, CommType::AllGather, CommType::ReduceScatter,
                                CommType::AllToAll, CommType::Broadcast};
  return types[static_cast<size_t>(kind)];
}

/// ASTRA-sim's process groups, numbered from 1 across all communicators, and each rank's place in them.
class Groups {
 public:
  struct Membership {
    int number = 0;
    const std::vector<int>* ranks = nullptr;
  };

  explicit Groups(const Trace& trace) : trace_(trace) {
    for (int index = 0; index < std::ssize(trace.communicators); ++index) {
      const Communicator& communicator = trace.communicators[index];
      for (const std::vector<int>& group : communicator.groups) {
        if (!communicator.pairs) {
          lines_.push_back(fmt::format(R"(  "{}": [{}])", lines_.size() + 1, fmt::join(group, ", ")));
        }
        for (size_t place = 0; place < group.size(); ++place) {
          const bool receives = communicator.pairs && place == 1;
          memberships_[{index, group[place], receives}] = {static_cast<int>(lines_.size()), &group};
        }
      }
    }
  }

  const Membership& of(int communicator, int rank, bool receives) const {
    const auto found = memberships_.find({communicator, rank, receives});
    if (found == memberships_.end()) {
      throw InputError(fmt::format("rank {} uses communicator {}, but is in none of its groups", rank,
                                   quote(trace_.communicators[communicator].name)));
    }
    return found->second;
  }

  std::string file_text() const { return "{\n" + join(lines_, ",\n") + "\n}\n"; }

 private:
  const Trace& trace_;
  std::vector<std::string> lines_;
  std::map<std::tuple<int, int, bool>, Membership> memberships_;
};

/// Turns one rank's streams and events into dependencies between nodes, whose ids are their positions.
class Dependencies {
 public:
  explicit Dependencies(const Trace& trace)
      : of_stream_(trace.streams.size()), of_event_(trace.events.size()) {}

  void pass(const Operation& mark) {
    wait(mark);
    signal(mark);
  }

  std::vector<std::uint64_t> issue(const Operation& operation, int position) {
    const Frontier::Point issued{operation.stream, position};
    Frontier& frontier = wait(operation);
    if (const std::optional<std::pair<int, size_t>> queue = queue_of(operation)) {
      const auto [earlier, is_first] = last_in_queue_.try_emplace(*queue, issued);
      if (!is_first) {
        frontier.add(std::exchange(earlier->second, issued));
      }
    }
    std::vector<std::uint64_t> ids;
    for (const Frontier::Point& point : frontier.points()) {
      ids.push_back(point.position);
    }
    frontier = {};
    frontier.add(issued);
    signal(operation);
    return ids;
  }

 private:
  /// A communicator's collectives, its sends and its receives each keep their order across streams.
  static std::optional<std::pair<int, size_t>> queue_of(const Operation& operation) {
    std::optional<std::pair<int, size_t>> queue;
    std::visit(
        [&](const auto& action) {
          if constexpr (requires { action.communicator; }) {
            queue = {action.communicator, operation.action.index()};
          }
        },
        operation.action);
    return queue;
  }

  Frontier& wait(const Operation& operation) {
    for (const int event : operation.after) {
      of_stream_[operation.stream].add(of_event_[event]);
    }
    return of_stream_[operation.stream];
  }

  void signal(const Operation& operation) {
    if (operation.signals) {
      of_event_[*operation.signals] = of_stream_[operation.stream];
    }
  }

  std::vector<Frontier> of_stream_;
  std::vector<Frontier> of_event_;
  std::map<std::pair<int, size_t>, Frontier::Point> last_in_queue_;
};

class Exporter {
 public:
  Exporter(const Trace& trace, const KernelTime& kernel_time)
      : trace_(trace), kernel_time_(kernel_time), groups_(trace), names_(names_in(trace)) {}

  std::string rank_file(int rank) {
    rank_ = rank;
    owed_micros_ = 0;
    Dependencies dependencies(trace_);
    std::string body;
    int position = 0;
    for_each_issued(trace_, trace_.program_of_rank[rank], [&](const Operation& operation) {
      if (std::holds_alternative<Mark>(operation.action)) {
        dependencies.pass(operation);
        return;
      }
      Node node{static_cast<std::uint64_t>(position), operation.name};
      node.data_deps = dependencies.issue(operation, position++);
      node.lockstep_op = line_of(operation);
      std::visit([&](const auto& action) { fill(node, action); }, operation.action);
      append(node, body);
    });
    std::string bytes;
    append(Header{trace_.ranks(), position}, bytes);
    return bytes + body;
  }

  std::string group_file() const { return groups_.file_text(); }

 private:
  /// Without the name and the events, which the node has in its own form.
  const std::string& line_of(const Operation& operation) {
    std::string& line = lines_[&operation];
    if (line.empty()) {
      line = operation_line({kind_name(operation), operation.action, operation.purpose, operation.stream},
                            names_);
    }
    return line;
  }

  std::optional<double> factor(std::optional<int> load) const {
    return load ? std::optional(trace_.loads[*load].of_rank[rank_]) : std::nullopt;
  }

  void fill(Node& node, const Compute& compute) {
    node.type = NodeType::Compute;
    node.lockstep_load = factor(compute.load);
    const double scale = node.lockstep_load.value_or(1);
    // ASTRA-sim's roofline divides by the FLOPs; with one, it gives the time of the bytes alone.
    node.num_ops = std::max(1.0, scale * model_flops(compute.kernel));
    node.tensor_size = scale * tensor_size(compute.kernel).value;
    // Durations are whole microseconds. Each carries the last one's rounding, so that errors do not add up.
    owed_micros_ += scale * (kernel_time_(compute.kernel) / microsecond);
    const double micros = std::clamp(std::round(owed_micros_), 0.0, 1e18);
    node.duration_micros = static_cast<std::uint64_t>(micros);
    owed_micros_ -= micros;
  }

  void fill(Node& node, const Collective& collective) {
    const Groups::Membership& group = groups_.of(collective.communicator, rank_, false);
    const bool gathers = collective.kind == CollectiveKind::AllGather;
    node.type = NodeType::Collective;
    node.comm_type = static_cast<int>(comm_type(collective.kind));
    node.comm_size = collective.bytes.value / static_cast<double>(gathers ? group.ranks->size() : 1);
    node.pg_name = std::to_string(group.number);
    node.lockstep_load = factor(collective.received_load);
    node.lockstep_sent_load = factor(collective.sent_load);
  }

  void fill(Node& node, const Send& send) {
    fill_message(node, NodeType::Send, send.communicator, send.bytes);
  }

  void fill(Node& node, const Receive& receive) {
    fill_message(node, NodeType::Receive, receive.communicator, receive.bytes);
  }

  void fill_message(Node& node, NodeType type, int communicator, Bytes bytes) const {
    const std::vector<int>& pair = *groups_.of(communicator, rank_, type == NodeType::Receive).ranks;
    node.type = type;
    node.comm_size = bytes.value;
    node.comm_src = pair[0];
    node.comm_dst = pair[1];
    node.comm_tag = communicator;
  }

  // Neither becomes a node.
  void fill(Node&, const Mark&) {}
  void fill(Node&, const Call&) {}

  const Trace& trace_;
  const KernelTime& kernel_time_;
  Groups groups_;
  TraceNames names_;
  std::unordered_map<const Operation*, std::string> lines_;
  int rank_ = 0;
  double owed_micros_ = 0;
};

std::string rank_path(const std::string& folder, int rank) {
  return fmt::format("{}/{}.{}.et", folder, file_prefix, rank);
}

/// A leftover file of a larger export would pass for one more rank.
void remove_export(const std::string& folder) {
  int rank = 0;
  while (std::remove(rank_path(folder, rank).c_str()) == 0) {
    ++rank;
  }
}

void check_export_size(const Trace& trace) {
  std::map<int, double> length_of_program;
  double nodes = 0;
  double longest = 0;
  for (const int program : trace.program_of_rank) {
    if (!length_of_program.contains(program)) {
      length_of_program[program] = expanded_length(trace, program);
    }
    nodes += length_of_program[program];
    longest = std::max(longest, length_of_program[program]);
  }
  const double excess = std::max(nodes / most_nodes, longest / most_nodes_in_a_file);
  if (excess > 1) {
    throw InputError(fmt::format(
        "as Chakra files, this step would be {} nodes on {} ranks (about {}); the limits are {} nodes, and "
        "{} for "
        "one rank. Use --format native, or make the step {} times smaller: a smaller training.global_batch, "
        "with "
        "fewer cluster.gpus or model.layers",
        abbreviated(nodes), with_commas(trace.ranks()), pretty(nodes * typical_node_size),
        abbreviated(most_nodes), abbreviated(most_nodes_in_a_file), with_commas(std::ceil(excess))));
  }
}

}  // namespace

Bytes write_folder(const Trace& trace, const KernelTime& kernel_time, const std::string& folder,
                   const Progress& progress) {
  check_export_size(trace);
  prepare_folder(folder);
  Exporter exporter(trace, kernel_time);
  Bytes size;
  const auto write = [&](const std::string& path, const std::string& bytes) {
    write_file(path, bytes);
    size.value += static_cast<double>(bytes.size());
  };
  remove_export(folder);
  try {
    Meter written(progress, trace.ranks());
    for (int rank = 0; rank < trace.ranks(); ++rank) {
      write(rank_path(folder, rank), exporter.rank_file(rank));
      written.add();
    }
    write(folder + "/" + group_file_name, exporter.group_file());
  } catch (...) {
    remove_export(folder);
    throw;
  }
  return size;
}

}  // namespace lockstep::workloads::chakra
