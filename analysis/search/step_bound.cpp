#include "analysis/search/step_bound.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "platforms/kernel_time.hpp"
#include "sim/collectives/choice.hpp"
#include "sim/replay/replay.hpp"
#include "workloads/plan/stages.hpp"
#include "workloads/schedules/schedule.hpp"
#include "workloads/trace/trace.hpp"

namespace lockstep::analysis {
namespace {

using workloads::main_stream;

/// What the replay's approximation for very large jobs may take off a step.
constexpr double allowance = 0.01;
/// A program calls passes, and a pass calls the model's parts, which are the same for every micro-batch.
constexpr int depth_of_parts = 2;

/// The least that a block's operations take on one rank.
struct Work {
  /// By stream.
  std::vector<Seconds> busy;
  /// How much of the main stream's work is issued before each of these.
  std::optional<Seconds> first_receive;
  std::optional<Seconds> last_receive;
  std::optional<Seconds> first_send;
  std::optional<Seconds> last_send;

  Seconds main() const { return busy[main_stream]; }

  void append(const Work& next) {
    const auto later = [&](std::optional<Seconds> time) { return time ? *time + main() : time; };
    first_receive = first_receive ? first_receive : later(next.first_receive);
    first_send = first_send ? first_send : later(next.first_send);
    last_receive = next.last_receive ? later(next.last_receive) : last_receive;
    last_send = next.last_send ? later(next.last_send) : last_send;
    for (size_t stream = 0; stream < busy.size(); ++stream) {
      busy[stream] += next.busy[stream];
    }
  }
};

/// Prices collectives on idle links, with the algorithm that the replay chooses.
class IdleNetwork {
 public:
  IdleNetwork(sim::Machine& machine, const platforms::Tuning& tuning)
      : machine_(machine), protocol_(machine.cluster, tuning), traffic_(*machine.router) {}

  Seconds time_of(const workloads::Collective& collective, workloads::Purpose purpose,
                  const std::vector<int>& ranks) {
    if (ranks.size() < 2 || collective.sent_load || collective.received_load || collective.routing) {
      return {};
    }
    const auto [entry, is_new] = times_.try_emplace({&ranks, collective.kind, collective.bytes});
    if (is_new) {
      entry->second = price(collective, purpose, ranks);
    }
    return entry->second;
  }

 private:
  Seconds price(const workloads::Collective& collective, workloads::Purpose purpose,
                const std::vector<int>& ranks) {
    std::vector<topology::GpuId> gpus;
    for (const int rank : ranks) {
      gpus.push_back(machine_.gpu_of_rank[rank]);
    }
    const sim::Group group = sim::arrange(std::move(gpus), *machine_.router);
    const sim::Algorithm wanted = first_possible(machine_.algorithms.wishes(purpose, collective.kind),
                                                 collective.kind, group.shape, protocol_.reducers());
    const sim::Choice choice =
        choose_algorithm(collective.kind, collective.bytes, group.shape, protocol_, wanted);
    const std::vector<double> even(ranks.size(), 1);
    choice.algorithm->traffic(collective.kind, group, {even, even}, traffic_);
    const sim::Traffic traffic = traffic_.take();

    sim::Wire wire{.latency = traffic.latency};
    for (const auto& [id, weight] : traffic.loads) {
      const topology::Link& link = machine_.router->links()[id];
      if (link.role != topology::LinkRole::Fabric) {
        const Bytes bytes = collective.bytes * choice.schedule.volume * weight;
        Seconds& longest = link.role == topology::LinkRole::Nic ? wire.nic : wire.scale_up;
        longest = std::max(longest, bytes / protocol_.usable(link.capacity, link.role));
      }
    }
    return protocol_.time(choice.schedule, group.shape.ranks, collective.bytes, wire).total();
  }

  sim::Machine& machine_;
  sim::Protocol protocol_;
  sim::TrafficBuilder traffic_;
  std::map<std::tuple<const std::vector<int>*, workloads::CollectiveKind, Bytes>, Seconds> times_;
};

class RankPricer {
 public:
  RankPricer(const workloads::Trace& trace, const sim::Machine& machine, const platforms::Tuning& tuning,
             IdleNetwork& network, int rank, double slowdown, double pace, Detail detail)
      : trace_(trace),
        gpu_(machine.cluster.gpu),
        tuning_(tuning),
        network_(network),
        rank_(rank),
        shallowest_(detail == Detail::Rough ? depth_of_parts : 0),
        slowdown_(slowdown),
        pace_(pace) {}

  const Work& work_of(int block, int depth = 0) {
    if (!blocks_.contains(block)) {
      Work work{std::vector<Seconds>(trace_.streams.size())};
      for (const workloads::Operation& operation : trace_.blocks[block].operations) {
        add(work, operation, depth);
      }
      blocks_.emplace(block, std::move(work));
    }
    return blocks_.at(block);
  }

 private:
  void add(Work& work, const workloads::Operation& operation, int depth) {
    if (const auto* call = std::get_if<workloads::Call>(&operation.action)) {
      const Work& called = work_of(call->block, depth + 1);
      for (std::int64_t time = 0; time < call->times; ++time) {
        work.append(called);
      }
    } else if (std::holds_alternative<workloads::Send>(operation.action)) {
      work.first_send = work.first_send.value_or(work.main());
      work.last_send = work.main();
    } else if (std::holds_alternative<workloads::Receive>(operation.action)) {
      work.first_receive = work.first_receive.value_or(work.main());
      work.last_receive = work.main();
    } else if (depth >= shallowest_) {
      work.busy[operation.stream] += time_of(operation);
    }
  }

  Seconds time_of(const workloads::Operation& operation) {
    if (const auto* compute = std::get_if<workloads::Compute>(&operation.action)) {
      const double load = compute->load ? trace_.loads[*compute->load].of_rank[rank_] : 1;
      const double pace = std::holds_alternative<Timed>(compute->kernel) ? 1 : pace_;
      return platforms::kernel_time(compute->kernel, gpu_, tuning_) * slowdown_ * pace * load;
    }
    const auto* collective = std::get_if<workloads::Collective>(&operation.action);
    return collective != nullptr
               ? network_.time_of(*collective, operation.purpose, group_in(collective->communicator))
               : Seconds{};
  }

  const std::vector<int>& group_in(int communicator) {
    const std::vector<int>*& group = groups_[communicator];
    if (group == nullptr) {
      const auto has_rank = [&](const std::vector<int>& ranks) {
        return std::ranges::count(ranks, rank_) > 0;
      };
      group = &*std::ranges::find_if(trace_.communicators[communicator].groups, has_rank);
    }
    return *group;
  }

  const workloads::Trace& trace_;
  const platforms::Gpu& gpu_;
  const platforms::Tuning& tuning_;
  IdleNetwork& network_;
  int rank_;
  /// Kernels and collectives that lie fewer calls deep are free.
  int shallowest_;
  double slowdown_;
  double pace_;
  std::map<int, Work> blocks_;
  std::map<int, const std::vector<int>*> groups_;
};

}  // namespace

Seconds step_time_bound(const Scenario& scenario, sim::Machine& machine, Detail detail) {
  workloads::Training traced = *scenario.training;
  const workloads::PipelineShape shape = shape_of(scenario.plan.schedule);
  // In a two-way pipeline, one micro-batch says nothing about a stage's other chunk.
  const bool repeats_one = detail == Detail::Rough && shape != workloads::PipelineShape::TwoWay;
  const int repeats = repeats_one ? micro_batches(scenario.plan, traced) : 1;
  traced.global_batch /= repeats;
  const workloads::Trace trace = training_trace(*scenario.model, scenario.plan, traced, scenario.seed);
  const platforms::Tuning tuning = tuning_for(scenario.software, scenario.cluster.gpu);
  IdleNetwork network(machine, tuning);
  const std::vector<double> slowdowns = sim::slowdowns_beyond_pace(machine, trace);
  const double pace = sim::pace_of_slowest(machine, trace);

  Seconds bound;
  // When the first micro-batch can reach this stage, and how long the stages before it go on after its last
  // send.
  Seconds fill;
  std::optional<Seconds> drain;
  for (const int rank : first_rank_of_each_stage(scenario.plan)) {
    const Work work = RankPricer(trace, machine, tuning, network, rank, slowdowns[rank], pace, detail)
                          .work_of(trace.program_of_rank[rank]);
    const Seconds start = drain ? std::max(Seconds{}, fill - *work.first_receive) : Seconds{};
    bound = std::max({bound, start + work.main() * repeats, *std::ranges::max_element(work.busy) * repeats});
    if (drain) {
      bound = std::max(bound, start + *work.last_send * repeats + *drain);
    }
    if (work.first_send && shape == workloads::PipelineShape::Loop && !carries_over(scenario.plan.schedule)) {
      fill = start + *work.first_send;
      drain = (drain ? *drain + *work.last_send : work.main()) - *work.last_receive;
    }
  }
  return bound * (1 - allowance);
}

}  // namespace lockstep::analysis
