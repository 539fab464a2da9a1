// Recomputation by module, by layer and per operation, offloading, and each framework's bytes per parameter.
#include "support/test.hpp"
#include "workloads/training/training_case.hpp"

namespace lockstep::test {
namespace {

using namespace workloads;

struct SavingCase : TrainingCase {
  using TrainingCase::TrainingCase;

  double activations() { return memory().front().activations.value; }
  double recomputed() { return flops(trace(), 0, Purpose::Recompute); }

  void recompute(std::vector<Module> modules) {
    plan.recompute = Recompute::Selective;
    plan.recompute_modules = std::move(modules);
  }
};

TEST_CASE_METHOD(SavingCase, "each of Megatron's modules frees what it names, and runs that again",
                 "[memory]") {
  model.mlp = Mlp::Swiglu;
  const double before = activations();
  SECTION("the norms' outputs") {
    recompute({Module::Norms});
    CHECK(before - activations() == layers * s * 2 * h * 2);
    CHECK(recomputed() == 0);
  }
  SECTION("all of a dense MLP but its input") {
    recompute({Module::Mlp});
    CHECK(before - activations() == layers * s * 3 * f * 2);
    CHECK(recomputed() == layers * s * 2 * 3 * h * f);
  }
  SECTION("the experts' activation, and then all of the experts") {
    model.experts = 8;
    model.top_k = 2;
    const double with_experts = activations();
    recompute({Module::ExpertActivation, Module::Mlp});
    CHECK(with_experts - activations() == layers * s * 2 * f * 2);
    recompute({Module::Experts});
    CHECK(with_experts - activations() == layers * s * (2 * (h + 3 * f) * 2 + 8 * 4));
    CHECK(recomputed() == layers * s * 2 * (2 * 3 * h * f + 8 * h));
  }
}

TEST_CASE_METHOD(SavingCase,
                 "torchtitan's rule keeps Q, V, gate and down, and runs K, the output and up again",
                 "[memory]") {
  model.mlp = Mlp::Swiglu;
  plan.recompute = Recompute::Full;
  const double inputs_only = activations();
  recompute({Module::PerOp});
  // Attention's output and its log-sum-exp stay too.
  CHECK_THAT(activations() - inputs_only, near(layers * s * ((4 * h + f) * 2 + heads * 4)));
  CHECK_THAT(recomputed(), near(layers * s * 2 * (2 * h * h + h * f)));
}

TEST_CASE_METHOD(SavingCase, "recomputing some of the layers costs and saves in proportion", "[memory]") {
  const double none = activations();
  plan.recompute = Recompute::Full;
  const double saved_by_all = none - activations();
  const double cost_of_all = recomputed();
  plan.recompute_layers = 3;
  CHECK_THAT(none - activations(), near(saved_by_all * 3 / layers));
  CHECK_THAT(recomputed(), near(cost_of_all * 3 / layers));
}

TEST_CASE_METHOD(SavingCase, "what is offloaded leaves the GPU, and crosses the host link", "[memory]") {
  const auto copied = [&] {
    return sum_over<Compute>(trace(), 0, [](const auto&, const Compute& compute) {
      const auto* copy = std::get_if<HostCopy>(&compute.kernel);
      return copy != nullptr ? copy->bytes.value : 0;
    });
  };
  SECTION("activations go out and come back") {
    const double before = activations();
    plan.offload_layers = 3;
    CHECK(before > activations());
    CHECK_THAT(copied(), near(2 * (before - activations())));
  }
  SECTION("the optimizer's state") {
    plan.offload_optimizer = true;
    CHECK(memory().front().optimizer == Bytes{});
    CHECK(copied() == 12 * all_parameters);
  }
}

TEST_CASE("each framework keeps its own number of bytes for a parameter", "[memory]") {
  TrainingCase job(8);
  const auto per_parameter = [&](StateLayout layout) {
    job.resolve();
    const StageMemory stage = training_memory(job.model, job.plan, job.training, {layout}).front();
    return (stage.weights + stage.gradients + stage.optimizer).value / TrainingCase::all_parameters;
  };
  SECTION("Megatron's table in docs/user-guide/features/dist_optimizer.md") {
    CHECK(per_parameter(StateLayout::MasterWeightsAndGradients) == 6 + 12.0 / 8);
    job.training.precision = job.training.gradient_precision = Precision::Fp16;
    CHECK(per_parameter(StateLayout::MasterWeightsAndGradients) == 4 + 16.0 / 8);
    CHECK(per_parameter(StateLayout::MasterWeights) == 4 + 12.0 / 8);
    job.plan.zero = 0;
    CHECK(per_parameter(StateLayout::MasterWeightsAndGradients) == 20);
  }
  SECTION("FSDP shards FP32 weights, gradients and two moments") {
    job.plan.zero = 3;
    CHECK(per_parameter(StateLayout::Fp32Weights) == 16.0 / 8);
    job.training.moment_precision = Precision::Bf16;
    CHECK(per_parameter(StateLayout::Fp32Weights) == 12.0 / 8);
  }
}

TEST_CASE("weights that are stored narrow are gathered narrow", "[memory]") {
  TrainingCase job(8);
  job.training.precision = GENERATE(Precision::Fp8, Precision::Fp4);
  const double narrow = bytes(job.trace(), 0, "dp shards", CollectiveKind::AllGather);
  job.training.narrow_weights = false;
  const double saved = 2 - element_size(job.training.precision).value;
  CHECK_THAT(bytes(job.trace(), 0, "dp shards", CollectiveKind::AllGather) - narrow,
             near(TrainingCase::layers * TrainingCase::w * saved));
}

TEST_CASE("DualPipe holds the weights twice but the optimizer's state once, and DualPipeV nothing twice",
          "[memory]") {
  const auto total = [](Schedule schedule, Bytes StageMemory::*part) {
    TrainingCase job(4);
    job.plan.pp = 4;
    job.plan.schedule = schedule;
    job.training.global_batch = 8;
    double sum = 0;
    for (const StageMemory& stage : job.memory()) {
      sum += (stage.*part).value / TrainingCase::all_parameters;
    }
    return sum;
  };
  CHECK_THAT(total(Schedule::DualPipe, &StageMemory::weights), near(4));
  CHECK_THAT(total(Schedule::DualPipe, &StageMemory::optimizer), near(12));
  CHECK_THAT(total(Schedule::DualPipeV, &StageMemory::weights), near(2));
}

}  // namespace
}  // namespace lockstep::test
