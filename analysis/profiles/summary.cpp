#include "analysis/profiles/summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>
#include <span>

#include "analysis/scenario/scenario.hpp"
#include "common/text.hpp"
#include "workloads/formats/profiler/meetings.hpp"

namespace lockstep::analysis {

namespace {

namespace profiler = workloads::profiler;
using Kind = profiler::Activity::Kind;

/// For how long at least one activity of these kinds ran after `from`.
Seconds time_in(const profiler::RankProfile& rank, Seconds from, std::initializer_list<Kind> kinds) {
  Seconds time;
  Seconds covered = from;
  for (const profiler::Activity& activity : rank.activities) {
    if (std::ranges::count(kinds, activity.kind) > 0 && activity.end > covered) {
      time += activity.end - std::max(activity.start, covered);
      covered = activity.end;
    }
  }
  return time;
}

Seconds exposed_communication_of(const profiler::RankProfile& rank, Seconds from) {
  return std::max(Seconds{}, time_in(rank, from, {Kind::Compute, Kind::Communication}) -
                                 time_in(rank, from, {Kind::Compute}));
}

bool names_any(const std::string& name, std::initializer_list<const char*> words) {
  return std::ranges::any_of(
      words, [text = lower_case(name)](const char* word) { return text.find(word) != std::string::npos; });
}

/// By the words that the libraries of NVIDIA and AMD put into their kernels' names.
StepPart part_of_kernel(const std::string& name) {
  return names_any(name, {"flash", "fmha", "attn", "attention", "sdpa"}) ? StepPart::Attention
         : names_any(name, {"gemm", "nvjet", "cijk_", "matmul", "xmma", "cutlass", "gemv", "tem_fused"})
             ? StepPart::Matmuls
             : StepPart::OtherKernels;
}

/// A GPU that lags its host starts the trace with the work of earlier steps, which is left out.
StepParts parts_of_profiled_steps(const profiler::RankProfile& rank) {
  const profiler::Interval span = rank.span();
  const Seconds from = rank.backlog_end && *rank.backlog_end < span.end ? *rank.backlog_end : span.start;
  std::vector<StepPart> part_of_name;
  std::ranges::transform(rank.names, std::back_inserter(part_of_name), part_of_kernel);
  StepParts parts;
  for (const profiler::Activity& activity : rank.activities) {
    if (activity.kind == Kind::Compute && activity.end > from) {
      parts[part_of_name[activity.name]] += activity.end - std::max(activity.start, from);
    }
  }
  parts.set_compute(time_in(rank, from, {Kind::Compute}));
  parts[StepPart::ExposedCommunication] = exposed_communication_of(rank, from);
  parts[StepPart::Idle] = std::max(Seconds{}, span.end - from - parts.total());
  return parts;
}

RankSummary summary_of(const profiler::RankProfile& rank) {
  const profiler::Interval span = rank.span();
  RankSummary summary{.rank = rank.rank,
                      .steps = static_cast<int>(rank.steps.size()),
                      .step = rank.steps.empty() ? span.length() : Seconds{},
                      .span = span.length(),
                      .compute = time_in(rank, span.start, {Kind::Compute}),
                      .communication = time_in(rank, span.start, {Kind::Communication}),
                      .exposed_communication = exposed_communication_of(rank, span.start),
                      .copies = time_in(rank, span.start, {Kind::Copy}),
                      .collectives = static_cast<int>(std::ranges::count(rank.activities, Kind::Communication,
                                                                         &profiler::Activity::kind)),
                      .parts = parts_of_profiled_steps(rank)};
  for (const profiler::Interval& step : rank.steps) {
    summary.step += step.length() / summary.steps;
  }
  return summary;
}

}  // namespace

Seconds StepParts::total() const {
  return std::accumulate(times.begin(), times.end(), Seconds{});
}

void StepParts::set_compute(Seconds compute) {
  const auto kernels = std::span(times).first(static_cast<size_t>(StepPart::ExposedCommunication));
  const Seconds sum = std::accumulate(kernels.begin(), kernels.end(), Seconds{});
  std::ranges::for_each(kernels,
                        [&](Seconds& time) { time = sum.value > 0 ? compute * (time / sum) : time; });
}

StepParts ProfileSummary::mean_step() const {
  StepParts mean;
  for (const RankSummary& rank : ranks) {
    for (size_t part = 0; part < mean.times.size(); ++part) {
      mean.times[part] +=
          rank.parts.times[part] / std::max(1, rank.steps) / static_cast<double>(ranks.size());
    }
  }
  return mean;
}

ProfileSummary summarize(const profiler::Profile& profile) {
  ProfileSummary summary{.world_size = profile.world_size, .gpu = profile.ranks.front().gpu};
  std::ranges::transform(profile.ranks, std::back_inserter(summary.ranks), summary_of);
  for (const std::string& name : profile.ranks.front().names) {
    if (summary.warnings.empty() && names_any(name, {"deep_ep", "hybrid_ep", "userbuffers", "nvshmem"})) {
      summary.warnings.push_back(fmt::format(
          "kernels such as {} communicate without NCCL, so they are counted as compute", quote(name)));
    }
  }
  // A collective's kernels end together, so the shortest is that of the rank which came last.
  for (const profiler::ProcessGroup& group : process_groups(profile)) {
    for (const profiler::Meeting& meeting : group.meetings) {
      for (const auto [rank, activity] : meeting.kernels) {
        const Seconds wait = profile.ranks[rank].activities[activity].length() - meeting.shortest;
        summary.ranks[meeting.last_to_come].waited_for +=
            wait / std::max(1.0, static_cast<double>(meeting.kernels.size()) - 1);
      }
    }
  }
  if (const auto most = std::ranges::max_element(summary.ranks, {}, &RankSummary::waited_for);
      most->waited_for.value > 0) {
    summary.straggler = most - summary.ranks.begin();
  }
  return summary;
}

Json to_json(const ProfileSummary& summary) {
  Json json = {{"format_version", format_version}, {"world_size", summary.world_size}, {"gpu", summary.gpu}};
  for (const RankSummary& rank : summary.ranks) {
    json["ranks"].push_back({{"rank", rank.rank},
                             {"steps", rank.steps},
                             {"step_s", rank.step.value},
                             {"span_s", rank.span.value},
                             {"compute_s", rank.compute.value},
                             {"communication_s", rank.communication.value},
                             {"exposed_communication_s", rank.exposed_communication.value},
                             {"copy_s", rank.copies.value},
                             {"collectives", rank.collectives},
                             {"waited_for_s", rank.waited_for.value}});
  }
  if (summary.straggler) {
    json["straggler"] = summary.ranks[*summary.straggler].rank;
  }
  return json;
}

}  // namespace lockstep::analysis
