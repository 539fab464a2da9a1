#include "analysis/search/step_bound.hpp"

#include <algorithm>
#include <optional>
#include <vector>

#include "sim/replay/pricing.hpp"
#include "sim/replay/replay.hpp"
#include "workloads/plan/stages.hpp"
#include "workloads/schedules/schedule.hpp"
#include "workloads/trace/trace.hpp"

namespace lockstep::analysis {
namespace {

using sim::Program;

/// What the replay's approximation for very large jobs may take off a step.
constexpr double allowance = 0.01;

/// A program calls passes, and a pass calls the model's parts, which are the same for every micro-batch. This
/// makes all else free, but for the transfers between stages.
void keep_only_parts(workloads::Trace& trace, int block, bool is_pass) {
  for (workloads::Operation& operation : trace.blocks[block].operations) {
    if (const auto* call = std::get_if<workloads::Call>(&operation.action)) {
      if (!is_pass) {
        keep_only_parts(trace, call->block, true);
      }
    } else if (!std::holds_alternative<workloads::Send>(operation.action) &&
               !std::holds_alternative<workloads::Receive>(operation.action)) {
      operation.action = workloads::Mark{};
    }
  }
}

struct Interval {
  Seconds first;
  Seconds last;
};

void widen(std::optional<Interval>& interval, Seconds time) {
  interval = interval ? Interval{std::min(interval->first, time), std::max(interval->last, time)}
                      : Interval{time, time};
}

/// The least that a stage takes.
struct Work {
  Seconds main;
  Seconds busiest_stream;
  /// How much of the main stream's work comes before it needs a neighbour's data, or has data for one.
  std::optional<Interval> receives;
  std::optional<Interval> sends;
};

Work work_of(const Program& program) {
  const auto is_between_stages = [](const Program::Step& step) {
    return step.purpose == workloads::Purpose::Pp &&
           (step.receives || std::holds_alternative<workloads::Send>(step.operation->action));
  };
  const auto waits_of = [&](const Program::Step& step) {
    return std::span(program.waits).subspan(step.first_wait, step.end_wait - step.first_wait);
  };
  Work work;
  // By signal.
  std::vector<std::optional<Seconds>> raised(program.signals);
  std::vector<std::optional<Seconds>> needed(program.signals);
  for (const Program::Step& step : program.streams.front().steps) {
    for (const int signal : waits_of(step)) {
      needed[signal] = needed[signal].value_or(work.main);
    }
    if (is_between_stages(step)) {
      widen(work.sends, work.main);
    } else {
      work.main += step.duration;
    }
    if (step.signal != Program::none) {
      raised[step.signal] = work.main;
    }
  }
  for (const Program::Stream& stream : std::span(program.streams).subspan(1)) {
    Seconds busy;
    for (const Program::Step& step : stream.steps) {
      busy += step.duration;
      if (step.receives && step.purpose == workloads::Purpose::Pp) {
        widen(work.receives,
              step.signal == Program::none ? work.main : needed[step.signal].value_or(work.main));
      } else if (is_between_stages(step)) {
        widen(work.sends, step.first_wait < step.end_wait ? raised[waits_of(step).front()].value_or(Seconds{})
                                                          : Seconds{});
      }
    }
    work.busiest_stream = std::max(work.busiest_stream, busy);
  }
  return work;
}

}  // namespace

Seconds step_time_bound(const Scenario& scenario, sim::Machine& machine, Detail detail) {
  workloads::Training traced = *scenario.training;
  const workloads::PipelineShape shape = shape_of(scenario.plan.schedule);
  // In a two-way pipeline, one micro-batch says nothing about a stage's other chunk.
  const bool repeats_one = detail == Detail::Rough && shape != workloads::PipelineShape::TwoWay;
  const int repeats = repeats_one ? micro_batches(scenario.plan, traced) : 1;
  traced.global_batch /= repeats;
  workloads::Trace trace = training_trace(*scenario.model, scenario.plan, traced, scenario.seed);
  platforms::Tuning tuning = tuning_for(scenario.software, scenario.cluster.gpu);
  if (detail == Detail::Rough) {
    for (const int rank : first_rank_of_each_stage(scenario.plan)) {
      keep_only_parts(trace, trace.program_of_rank[rank], false);
    }
    // The host may gain a lead in one micro-batch that it uses up in the next.
    tuning.host_time = {};
  }

  Seconds bound;
  // When the first micro-batch can reach this stage, and how long the stages before it go on after its last
  // send.
  Seconds fill;
  std::optional<Seconds> drain;
  for (const Program& stage : sim::price_alone(trace, machine, tuning)) {
    const Work work = work_of(stage);
    const Seconds start = drain ? std::max(Seconds{}, fill - work.receives->first) : Seconds{};
    bound = std::max({bound, start + work.main * repeats, work.busiest_stream * repeats});
    if (drain) {
      bound = std::max(bound, start + work.sends->last * repeats + *drain);
    }
    if (work.sends && shape == workloads::PipelineShape::Loop && !carries_over(scenario.plan.schedule)) {
      fill = start + work.sends->first;
      drain = (drain ? *drain + work.sends->last : work.main) - work.receives->last;
    }
  }
  return bound * (1 - allowance);
}

workloads::Plan without_pipeline(workloads::Plan plan) {
  const workloads::Plan plain;
  *plan.dp *= plan.pp;
  plan.pp = plain.pp;
  plan.virtual_stages = plain.virtual_stages;
  plan.layers_per_stage = plain.layers_per_stage;
  plan.schedule = plain.schedule;
  plan.expert_overlap = plain.expert_overlap;
  plan.order = plain.order;
  // The higher stages of ZeRO only spare kernels some work.
  plan.zero = 3;
  return plan;
}

Seconds kernel_time_bound(const Scenario& scenario) {
  // Jitter makes some GPUs faster than the rest, and only the machine knows which a job has.
  if (scenario.degraded.jitter > 0) {
    return {};
  }
  const workloads::Plan plan = without_pipeline(scenario.plan);
  workloads::Training traced = *scenario.training;
  traced.global_batch = std::int64_t{*plan.dp} * plan.micro_batch;
  workloads::Trace trace = training_trace(*scenario.model, plan, traced, scenario.seed);
  keep_only_parts(trace, trace.program_of_rank.front(), false);
  platforms::Tuning tuning = tuning_for(scenario.software, scenario.cluster.gpu);
  tuning.host_time = {};
  const sim::Pricing pricing{scenario.cluster.gpu, tuning,
                             sim::pace_of_slowest(tuning.speed_spread, trace.ranks()),
                             [](int /*port*/, int /*exchange*/) { return Seconds{}; }};
  const Program program = sim::compile(trace, sim::Exchanges(trace), 0, pricing, false);

  Seconds pass;
  for (const Program::Step& step : program.streams.front().steps) {
    pass +=
        step.duration * (step.load == Program::none ? 1 : std::ranges::min(trace.loads[step.load].of_rank));
  }
  const double passes =
      static_cast<double>(scenario.training->global_batch) / static_cast<double>(traced.global_batch);
  return pass * passes * (1 - allowance);
}

}  // namespace lockstep::analysis
