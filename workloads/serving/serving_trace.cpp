// Assembles prefill or decode: one program for each pipeline stage, which calls a block for each forward
// pass, which calls a block for each part.
#include <fmt/core.h>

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

/// The products see all of a pass's tokens at once, but attention runs for each cohort.
LayerSteps with_cohorts(const LayerSteps& steps, const ForwardPass& pass) {
  LayerSteps result;
  for (const LayerStep& step : steps) {
    if (!std::holds_alternative<Attention>(step.work)) {
      result.push_back(step);
      continue;
    }
    for (const Cohort& cohort : pass) {
      auto& shape = std::get<Attention>(result.emplace_back(step).work);
      shape.batch = cohort.sequences;
      shape.queries = cohort.queries;
      shape.keys = cohort.keys;
    }
  }
  return result;
}

class ServingWriter {
 public:
  ServingWriter(TraceBuilder& trace, const Serving& serving)
      : trace_(trace), serving_(serving), chunks_(chunks_of_each_stage(serving.model, serving.plan)) {}

  int write_program(int stage, const std::vector<Round>& rounds) {
    const bool starts_pipeline = stage == 0 && serving_.plan.pp > 1;
    const bool ends_pipeline = stage > 0 && stage == serving_.plan.pp - 1;
    BlockBuilder program(trace_, fmt::format("stage {}", stage));
    for (size_t round = 0; round < rounds.size(); ++round) {
      for (size_t place = 0; place < rounds[round].size(); ++place) {
        const ForwardPass& pass = rounds[round][place];
        if (starts_pipeline && round > 0) {
          program.receive("receive tokens", Group::NextStage, tokens_for(pass));
        }
        program.call(pass.front().keys > pass.front().queries ? "decode" : "prefill", block_of(stage, pass));
        if (place + 1 == rounds[round].size()) {
          program.compute("step overhead", step_overhead);
        }
        if (ends_pipeline && round + 1 < rounds.size()) {
          program.send("send tokens", Group::NextStage, tokens_for(rounds[round + 1][place]), false);
        }
      }
    }
    return std::move(program).finish();
  }

 private:
  Bytes tokens_for(const ForwardPass& pass) const {
    return static_cast<double>(serving_.batch_of(pass).sequences) * token_id;
  }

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
    for (const Part part : chunks_[stage].front()) {
      block.call(name_of(part), block_of(part, pass, is_layer(part) ? serving_.offloaded_share[stage] : 0));
    }
    if (stage < plan.pp - 1) {
      block.send("send activations", Group::NextStage, state, !plan.pp_overlap);
    }
    return std::move(block).finish();
  }

  int write_part(Part part, const ForwardPass& pass, double offloaded_share) {
    const Batch batch = serving_.batch_of(pass);
    const LayerSteps steps = steps_of(part, serving_.model, serving_.plan, batch);
    BlockBuilder block(trace_, fmt::format("{} {}", name_of(part), part_blocks_.size()));
    if (offloaded_share > 0) {
      block.compute("fetch weights", HostCopy{serving_.weights_of(steps) * offloaded_share},
                    Purpose::OtherComm);
    }
    PassWriter(block, serving_.plan, batch).forward(with_cohorts(steps, pass));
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

}  // namespace lockstep::workloads
