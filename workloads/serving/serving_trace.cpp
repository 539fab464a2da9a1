// Assembles prefill or decode: one program for each pipeline stage, which calls a block for each forward
// pass, which calls a block for each part.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "common/names.hpp"
#include "workloads/layers/chunks.hpp"
#include "workloads/layers/passes.hpp"
#include "workloads/layers/step_list.hpp"
#include "workloads/plan/trace_builder.hpp"
#include "workloads/serving/serving.hpp"

namespace lockstep::workloads {
namespace {

constexpr Bytes token_id{4};

bool attends(const LayerStep& step) {
  return std::holds_alternative<Attention>(step.work) || step.follows_keys;
}

std::string name_of_pass(const ForwardPass& pass) {
  return std::ranges::all_of(pass, &Cohort::decodes)   ? "decode"
         : std::ranges::any_of(pass, &Cohort::decodes) ? "prefill and decode"
                                                       : "prefill";
}

class ServingWriter {
 public:
  /// Without a portion, it writes whole passes.
  ServingWriter(TraceBuilder& trace, const Serving& serving, std::optional<Portion> portion = {})
      : trace_(trace),
        serving_(serving),
        portion_(portion),
        chunks_(chunks_of_each_stage(serving.model, serving.plan)) {}

  int write_program(int stage, const std::vector<Round>& rounds) {
    const bool starts_pipeline = stage == 0 && serving_.plan.pp > 1;
    const bool ends_pipeline = stage > 0 && stage == serving_.plan.pp - 1;
    BlockBuilder program(trace_, fmt::format("stage {}", stage));
    for (size_t round = 0; round < rounds.size(); ++round) {
      const size_t passes = rounds[round].size();
      for (size_t place = 0; place < passes; ++place) {
        const ForwardPass& pass = rounds[round][place];
        const bool is_last = place + 1 == passes;
        if (starts_pipeline && round > 0 && (place == 0 || rounds[round - 1].size() == passes)) {
          program.receive("receive tokens", Group::NextStage, tokens_for(pass));
        }
        program.call(name_of_pass(pass), block_of(stage, pass));
        if (is_last) {
          program.compute("step overhead", step_overhead);
        }
        if (ends_pipeline && round + 1 < rounds.size()) {
          const Round& next = rounds[round + 1];
          if (const bool pairs_up = next.size() == passes; pairs_up || is_last) {
            program.send("send tokens", Group::NextStage, tokens_for(next[pairs_up ? place : 0]), false);
          }
        }
      }
    }
    return std::move(program).finish();
  }

  int write_portion(int stage, const ForwardPass& pass) {
    BlockBuilder program(trace_, fmt::format("stage {}", stage));
    const bool is_last = stage == serving_.plan.pp - 1;
    if (portion_ == Portion::Handover) {
      const Bytes state = hidden_state(serving_.model, serving_.plan, serving_.batch_of(pass));
      if (!is_last) {
        program.send("send activations", Group::NextStage, state, false);
      }
      if (stage > 0) {
        program.receive("receive activations", Group::NextStage, state);
      }
    } else {
      call_parts(program, stage, pass);
    }
    if (portion_ == Portion::Sampling && is_last) {
      program.compute("step overhead", step_overhead);
    }
    return std::move(program).finish();
  }

 private:
  static std::int64_t sequences_in(const ForwardPass& pass) {
    std::int64_t sequences = 0;
    for (const Cohort& cohort : pass) {
      sequences += cohort.sequences;
    }
    return sequences;
  }

  static Bytes tokens_for(const ForwardPass& pass) {
    return static_cast<double>(sequences_in(pass)) * token_id;
  }

  bool writes(Portion portion) const { return portion_.value_or(portion) == portion; }

  int block_of(int stage, const ForwardPass& pass) {
    const auto [entry, is_new] = pass_blocks_.try_emplace({stage, pass});
    if (is_new) {
      entry->second = write_pass(stage, pass);
    }
    return entry->second;
  }

  int block_of(Part part, const ForwardPass& pass, double offloaded_share) {
    const auto [entry, is_new] = part_blocks_.try_emplace({part, pass, offloaded_share});
    if (is_new) {
      entry->second = write_part(part, pass, offloaded_share);
    }
    return entry->second;
  }

  int write_pass(int stage, const ForwardPass& pass) {
    const Plan& plan = serving_.plan;
    const Bytes state = hidden_state(serving_.model, plan, serving_.batch_of(pass));
    BlockBuilder block(trace_, fmt::format("pass {}", pass_blocks_.size()));
    if (stage > 0) {
      block.receive("receive activations", Group::NextStage, state);
    }
    call_parts(block, stage, pass);
    if (stage < plan.pp - 1) {
      block.send("send activations", Group::NextStage, state, !plan.pp_overlap);
    }
    return std::move(block).finish();
  }

  void call_parts(BlockBuilder& block, int stage, const ForwardPass& pass) {
    for (const Part part : chunks_[stage].front()) {
      if (!portion_ || (part == Part::Head) == (portion_ == Portion::Sampling)) {
        block.call(name_of(part), block_of(part, pass, is_layer(part) ? serving_.offloaded_share[stage] : 0));
      }
    }
  }

  /// The products see all of a pass's tokens at once, but attention runs for each cohort.
  LayerSteps with_cohorts(Part part, const LayerSteps& steps, const ForwardPass& pass) const {
    LayerSteps result;
    bool owes_attention = writes(Portion::Attention);
    for (const LayerStep& step : steps) {
      const Portion own = step.routed ? Portion::Experts : Portion::Tokens;
      if (!attends(step) && writes(part == Part::Head ? Portion::Sampling : own)) {
        result.push_back(step);
      } else if (attends(step) && std::exchange(owes_attention, false)) {
        for (const Cohort& cohort : pass) {
          std::ranges::copy_if(steps_of(part, serving_.model, serving_.plan, serving_.batch_of({cohort})),
                               std::back_inserter(result), attends);
        }
      }
    }
    return result;
  }

  int write_part(Part part, const ForwardPass& pass, double offloaded_share) {
    const Batch batch =
        serving_.batch_of(part == Part::Head ? ForwardPass{{sequences_in(pass), 1, 1}} : pass);
    const LayerSteps steps = steps_of(part, serving_.model, serving_.plan, batch);
    BlockBuilder block(trace_, fmt::format("{} {}", name_of(part), part_blocks_.size()));
    if (offloaded_share > 0 && writes(Portion::Tokens)) {
      block.compute("fetch weights", HostCopy{serving_.weights_of(steps) * offloaded_share},
                    Purpose::OtherComm);
    }
    PassWriter(block, serving_.plan, batch).forward(with_cohorts(part, steps, pass));
    if (const int outputs = serving_.model.outputs.value_or(serving_.model.vocab);
        part == Part::Head && outputs > 0) {
      const double logits = static_cast<double>(batch.sequences) * outputs;
      const Bytes narrow = logits * element_size(batch.activations);
      block.run({"gather logits", CollectiveKind::AllGather, Group::Tp, narrow, Purpose::Tp, {}, {}});
      // They are widened to FP32, and read once more to choose a token.
      block.compute("sample", MemoryPass{narrow + 2 * logits * statistic});
    }
    return std::move(block).finish();
  }

  TraceBuilder& trace_;
  const Serving& serving_;
  std::optional<Portion> portion_;
  std::vector<std::vector<Chunk>> chunks_;
  std::map<std::pair<int, ForwardPass>, int> pass_blocks_;
  std::map<std::tuple<Part, ForwardPass, double>, int> part_blocks_;
};

}  // namespace

Trace serving_trace(const Serving& serving, const std::vector<Round>& rounds) {
  // The stages form a ring, as those of an interleaved pipeline do: the last hands its tokens to the first.
  Plan ring = serving.plan;
  ring.virtual_stages = static_cast<int>(rounds.size());
  TraceBuilder trace(ring);
  ServingWriter writer(trace, serving);
  std::vector<int> programs(serving.plan.pp);
  for (int stage = 0; stage < serving.plan.pp; ++stage) {
    programs[stage] = writer.write_program(stage, rounds);
  }
  return std::move(trace).finish(programs);
}

Trace portion_trace(const Serving& serving, const ForwardPass& pass, Portion portion) {
  TraceBuilder trace(serving.plan);
  ServingWriter writer(trace, serving, portion);
  std::vector<int> programs(serving.plan.pp);
  for (int stage = 0; stage < serving.plan.pp; ++stage) {
    programs[stage] = writer.write_portion(stage, pass);
  }
  return std::move(trace).finish(programs);
}

}  // namespace lockstep::workloads
