#include "analysis/step/literal_replay.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <stdexcept>

#include "platforms/kernel_time.hpp"
#include "sim/flows/flows.hpp"

namespace lockstep::test {

namespace {

using workloads::CollectiveKind;

/// A graph of tasks, each of which starts when those before it have ended.
class Tasks {
 public:
  explicit Tasks(sim::Machine& machine) : machine_(machine) {
    for (const topology::Link& link : machine.router->links()) {
      flows_.add_link(link.capacity * link.efficiency);
    }
    flows_.before_moving_on([this] { weigh(); });
  }

  int timed(Seconds duration) {
    tasks_.push_back({.duration = duration});
    return static_cast<int>(tasks_.size()) - 1;
  }

  int flow(int from, int to, Bytes size) {
    std::vector<topology::LinkLoad> loads;
    machine_.router->route(machine_.gpu_of_rank[from], machine_.gpu_of_rank[to], 1, loads);
    const int task = timed({});
    tasks_[task].size = size;
    for (const topology::LinkLoad& load : loads) {
      tasks_[task].route.push_back({load.link, load.weight});
      tasks_[task].nic = machine_.router->links()[load.link].leaves_nic() ? load.link : tasks_[task].nic;
    }
    return task;
  }

  void order(int before, int after) {
    tasks_[before].successors.push_back(after);
    ++tasks_[after].missing;
  }

  Seconds run() {
    for (Task& task : tasks_) {
      if (task.missing == 0) {
        start(task);
      }
    }
    flows_.run();
    if (std::any_of(tasks_.begin(), tasks_.end(), [](const Task& task) { return task.missing > 0; })) {
      throw std::logic_error("the reference deadlocked");
    }
    return flows_.now();
  }

 private:
  struct Task {
    Seconds duration;
    Bytes size;
    std::vector<sim::Flows::Use> route;
    std::vector<int> successors;
    int missing = 0;
    /// The link by which it leaves a NIC, if it does.
    int nic = -1;
  };

  /// Each of a NIC's n flows weighs 1/√n.
  void weigh() {
    for (const auto& [nic, flows] : flows_of_nic_) {
      for (const auto& [task, flow] : flows) {
        flows_.change_share(flow, {nic < 0 ? 1 : 1 / std::sqrt(flows.size())});
      }
    }
  }

  void start(const Task& task) {
    const auto end = [this, &task] {
      flows_of_nic_[task.nic].erase(&task);
      for (const int successor : task.successors) {
        if (--tasks_[successor].missing == 0) {
          start(tasks_[successor]);
        }
      }
    };
    if (task.size.value > 0) {
      flows_of_nic_[task.nic][&task] = flows_.start({task.route}, task.size, {1e15}, {}, end);
    } else {
      flows_.at(flows_.now() + task.duration, end);
    }
  }

  sim::Machine& machine_;
  sim::Flows flows_;
  std::deque<Task> tasks_;
  std::map<int, std::map<const Task*, sim::Flows::Flow*>> flows_of_nic_;
};

/// The first and last task of an operation.
struct Bracket {
  int begin = 0;
  int end = 0;
};

class Reference {
 public:
  Reference(const workloads::Trace& trace, sim::Machine& machine)
      : trace_(trace), machine_(machine), tasks_(machine) {}

  Seconds run() {
    for (int rank = 0; rank < trace_.ranks(); ++rank) {
      std::map<int, int> end_of_stream;
      std::map<int, int> events;
      for_each_issued(trace_, trace_.program_of_rank[rank], [&](const workloads::Operation& operation) {
        const Bracket bracket = tasks_of(operation, rank);
        if (end_of_stream.contains(operation.stream)) {
          tasks_.order(end_of_stream[operation.stream], bracket.begin);
        }
        for (const int event : operation.after) {
          tasks_.order(events.at(event), bracket.begin);
        }
        end_of_stream[operation.stream] = bracket.end;
        if (operation.signals) {
          events[*operation.signals] = bracket.end;
        }
      });
    }
    return tasks_.run();
  }

 private:
  double load(std::optional<int> index, int rank) const {
    return index ? trace_.loads[*index].of_rank[rank] : 1;
  }

  Bracket tasks_of(const workloads::Operation& operation, int rank) {
    if (const auto* collective = std::get_if<workloads::Collective>(&operation.action)) {
      return meet(*collective, rank, std::nullopt);
    }
    if (const auto* send = std::get_if<workloads::Send>(&operation.action)) {
      return meet({CollectiveKind::Broadcast, send->communicator, send->bytes}, rank, 0);
    }
    if (const auto* receive = std::get_if<workloads::Receive>(&operation.action)) {
      return meet({CollectiveKind::Broadcast, receive->communicator, receive->bytes}, rank, 1);
    }
    Seconds duration;
    if (const auto* compute = std::get_if<workloads::Compute>(&operation.action)) {
      duration = platforms::kernel_time(compute->kernel, machine_.cluster.gpu, {.ideal = true}) *
                 machine_.slowdown_of_rank[rank] * load(compute->load, rank);
    }
    const int task = tasks_.timed(duration);
    return {task, task};
  }

  /// The k-th operation of each member on a group is one and the same.
  Bracket meet(const workloads::Collective& collective, int rank, std::optional<int> end_of_pair) {
    const auto& groups = trace_.communicators[collective.communicator].groups;
    const std::vector<int>& group = *std::find_if(groups.begin(), groups.end(), [&](const auto& ranks) {
      return end_of_pair ? ranks[*end_of_pair] == rank : std::count(ranks.begin(), ranks.end(), rank) > 0;
    });
    std::vector<Bracket>& operations = operations_[&group];
    const size_t turn = turns_[{&group, rank}]++;
    if (turn == operations.size()) {
      const Bracket bracket = {tasks_.timed({}), tasks_.timed({})};
      tasks_.order(bracket.begin, bracket.end);
      if (turn > 0) {
        tasks_.order(operations.back().end, bracket.begin);
      }
      if (end_of_pair) {
        add_flow(group[0], group[1], collective.bytes, bracket);
      } else if (collective.kind == CollectiveKind::AllToAll) {
        add_pairs(collective, group, bracket);
      } else {
        add_rings(collective, group, bracket);
      }
      operations.push_back(bracket);
    }
    return operations[turn];
  }

  int add_flow(int from, int to, Bytes size, Bracket bracket) {
    const int flow = tasks_.flow(from, to, size);
    tasks_.order(bracket.begin, flow);
    tasks_.order(flow, bracket.end);
    return flow;
  }

  void add_pairs(const workloads::Collective& collective, const std::vector<int>& group, Bracket bracket) {
    for (const int from : group) {
      for (const int to : group) {
        const double share =
            load(collective.sent_load, from) * load(collective.received_load, to) / group.size();
        if (from != to) {
          add_flow(from, to, collective.bytes * share, bracket);
        }
      }
    }
  }

  /// One ring for each GPU of a domain, entering every domain at that GPU.
  void add_rings(const workloads::Collective& collective, const std::vector<int>& group, Bracket bracket) {
    std::map<int, std::vector<int>> domains;
    size_t rings = group.size();
    for (const int rank : group) {
      domains[machine_.router->domain_of(machine_.gpu_of_rank[rank])].push_back(rank);
    }
    for (const auto& domain : domains) {
      rings = domains.size() == 1 ? 1 : std::min(rings, domain.second.size());
    }
    const size_t size = group.size();
    const size_t steps = (collective.kind == CollectiveKind::AllReduce ? 2 : 1) * (size - 1);
    for (size_t ring = 0; ring < rings; ++ring) {
      std::vector<int> order;
      for (const auto& domain : domains) {
        const std::vector<int>& members = domain.second;
        std::rotate_copy(members.begin(), members.begin() + ring, members.end(), std::back_inserter(order));
      }
      std::vector<int> previous;
      for (size_t step = 0; step < steps; ++step) {
        std::vector<int> current;
        for (size_t edge = 0; edge < size; ++edge) {
          current.push_back(
              add_flow(order[edge], order[(edge + 1) % size], collective.bytes / (size * rings), bracket));
          if (step > 0) {
            tasks_.order(previous[edge], current.back());
            tasks_.order(previous[(edge + size - 1) % size], current.back());
          }
        }
        previous = current;
      }
    }
  }

  const workloads::Trace& trace_;
  sim::Machine& machine_;
  Tasks tasks_;
  std::map<const std::vector<int>*, std::vector<Bracket>> operations_;
  std::map<std::pair<const std::vector<int>*, int>, size_t> turns_;
};

}  // namespace

Seconds literal_step_time(const workloads::Trace& trace, sim::Machine& machine) {
  return Reference(trace, machine).run();
}

}  // namespace lockstep::test
