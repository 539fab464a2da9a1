// A small training job for tests to vary, and sums over what one rank's program issues.
#pragma once

#include <string>
#include <variant>

#include "workloads/training/memory.hpp"
#include "workloads/training/training.hpp"

namespace lockstep::test {

struct TrainingCase {
  // The tests' closed forms are written in these letters.
  static constexpr double layers = 8;
  static constexpr double h = 1024;
  static constexpr double f = 4096;
  static constexpr double vocab = 32000;
  static constexpr double s = 2048;
  static constexpr double heads = 16;
  /// One layer's matrix weights, and the whole model's parameters with its norms.
  static constexpr double w = 4 * h * h + 2 * h * f;
  static constexpr double all_parameters = layers * (w + 2 * h) + 2 * vocab * h + h;

  workloads::Model model = defaults<workloads::Model>();
  workloads::Plan plan = defaults<workloads::Plan>();
  workloads::Training training = defaults<workloads::Training>();
  int gpus;
  Warnings warnings;

  /// A GPT of 8 layers, with one sequence a step for each GPU.
  explicit TrainingCase(int gpu_count = 1) : gpus(gpu_count) {
    model.layers = layers;
    model.hidden = h;
    model.heads = heads;
    model.vocab = vocab;
    training.global_batch = gpus;
    training.seq_len = s;
  }

  /// Throws InputError, as loading a scenario would.
  void resolve() {
    Problems problems;
    workloads::resolve(model, problems);
    problems.throw_if_any();
    workloads::resolve(plan, model, gpus, problems, warnings);
    problems.throw_if_any();
    workloads::check(training, model, plan, problems, warnings);
    problems.throw_if_any();
  }

  workloads::Trace trace(std::uint64_t seed = 1) {
    resolve();
    workloads::Trace trace = training_trace(model, plan, training, seed);
    workloads::check(trace);
    return trace;
  }

  std::vector<workloads::StageMemory> memory() {
    resolve();
    return training_memory(model, plan, training);
  }
};

/// The sum of `value(operation, action)` over the operations of one kind that a rank issues.
template <class Action, class Value>
double sum_over(const workloads::Trace& trace, int rank, Value value) {
  double sum = 0;
  for_each_issued(trace, trace.program_of_rank[rank], [&](const workloads::Operation& operation) {
    if (const auto* action = std::get_if<Action>(&operation.action)) {
      sum += value(operation, *action);
    }
  });
  return sum;
}

inline double flops(const workloads::Trace& trace, int rank,
                    workloads::Purpose purpose = workloads::Purpose::Compute) {
  return sum_over<workloads::Compute>(trace, rank, [&](const auto& operation, const auto& compute) {
    return operation.purpose == purpose ? model_flops(compute.kernel) : 0;
  });
}

inline double bytes(const workloads::Trace& trace, int rank, const std::string& communicator,
                    workloads::CollectiveKind kind) {
  return sum_over<workloads::Collective>(trace, rank, [&](const auto&, const auto& collective) {
    const bool matches = trace.communicators[collective.communicator].name == communicator;
    return matches && collective.kind == kind ? collective.bytes.value : 0;
  });
}

}  // namespace lockstep::test
