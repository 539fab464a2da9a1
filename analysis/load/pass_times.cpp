#include "analysis/load/pass_times.hpp"

#include <algorithm>

#include "workloads/plan/layout.hpp"

namespace lockstep::analysis {

using workloads::Portion;
using Shape = ShapeTable::Shape;

namespace {

workloads::Cohort cohort_of(const Shape& tokens_and_decodes) {
  const std::int64_t tokens = tokens_and_decodes[0];
  return tokens_and_decodes[1] == 1 ? workloads::Cohort{tokens, 1, 2} : workloads::Cohort{1, tokens, tokens};
}

}  // namespace

PassTimes::PassTimes(const workloads::Serving& serving, sim::Machine& machine,
                     const sim::ReplayOptions& options)
    : serving_(serving),
      machine_(machine),
      options_(options),
      in_step_(static_cast<int>(workloads::replicas_with_all_experts(serving.plan))),
      sequence_overhead_(tuning_for(machine.software, machine.cluster.gpu).sequence_overhead),
      tokens_({4, 1, 1}, [this](const Shape& at) { return replay(cohort_of(at), Portion::Tokens); }),
      experts_({4, 1, 1}, [this](const Shape& at) { return replay(cohort_of(at), Portion::Experts); }),
      attention_({2, 3, 2},
                 [this](const Shape& at) {
                   return replay({at[0], at[1], at[1] + at[2]}, Portion::Attention);
                 }),
      sampling_({2, 1, 1},
                [this](const Shape& at) {
                  return replay({at[0], 1, 1}, Portion::Sampling);
                }),
      handover_({2, 1, 1}, [this](const Shape& at) {
        return replay({1, at[0], at[0]}, Portion::Handover);
      }) {
  const std::vector<int> replicas = place_of_each_rank(serving.plan, workloads::Axis::Dp);
  const std::vector<int> stages = stage_of_each_rank(serving.plan);
  for (size_t rank = 0; rank < replicas.size(); ++rank) {
    entry_of_rank_.push_back(static_cast<size_t>(replicas[rank] / in_step_) * serving.plan.pp + stages[rank]);
  }
}

void PassTimes::time(int first, std::span<const sim::ScheduledPass> passes,
                     std::span<sim::StageTime> stages) {
  const size_t offset = first / in_step_ * stages.size();
  std::int64_t all_tokens = 0;
  std::int64_t most_tokens = 0;
  std::int64_t most_sequences = 0;
  bool only_decodes = true;
  longest_.assign(stages.size(), {});
  for (const sim::ScheduledPass& pass : passes) {
    std::int64_t tokens = 0;
    std::int64_t sequences = 0;
    sums_.assign(stages.size(), {});
    for (const workloads::Cohort& cohort : pass.shape) {
      attention_.add({cohort.sequences, cohort.queries, cohort.keys - cohort.queries}, offset, sums_);
      tokens += cohort.sequences * cohort.queries;
      sequences += cohort.sequences;
      only_decodes = only_decodes && cohort.decodes();
    }
    all_tokens += tokens;
    most_tokens = std::max(most_tokens, tokens);
    most_sequences = std::max(most_sequences, sequences);
    std::ranges::transform(longest_, sums_, longest_.begin(), std::ranges::max);
  }
  tokens_.add({most_tokens, only_decodes ? 1 : 0}, offset, longest_);
  if (serving_.model.experts > 0) {
    experts_.add({(all_tokens + in_step_ - 1) / in_step_, only_decodes ? 1 : 0}, offset, longest_);
  }
  sampling_.add({most_sequences}, offset, longest_);
  longest_.back() += static_cast<double>(most_sequences) * sequence_overhead_;

  sums_.assign(stages.size(), {});
  if (stages.size() > 1) {
    handover_.add({most_tokens}, offset + 1, std::span(sums_).first(stages.size() - 1));
  }
  for (size_t stage = 0; stage < stages.size(); ++stage) {
    stages[stage] = serving_.plan.pp_overlap ? sim::StageTime{longest_[stage], sums_[stage]}
                                             : sim::StageTime{longest_[stage] + sums_[stage]};
  }
}

std::vector<Seconds> PassTimes::replay(const workloads::Cohort& cohort, Portion portion) const {
  const sim::Replay replayed = sim::replay(portion_trace(serving_, {cohort}, portion), machine_, options_);
  std::vector<Seconds> times(static_cast<size_t>(*serving_.plan.dp / in_step_) * serving_.plan.pp);
  for (size_t rank = 0; rank < entry_of_rank_.size(); ++rank) {
    Seconds& time = times[entry_of_rank_[rank]];
    time = std::max(time, replayed.end_of_rank[rank]);
  }
  return times;
}

}  // namespace lockstep::analysis
