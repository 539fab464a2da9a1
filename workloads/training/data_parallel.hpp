// Data parallelism on one pipeline stage: when weights are gathered and gradients reduced under each ZeRO
// level (Rajbhandari et al., arXiv 1910.02054), and the optimizer step that ends it.
#pragma once

#include <compare>
#include <vector>

#include "workloads/plan/trace_builder.hpp"
#include "workloads/training/job.hpp"

namespace lockstep::workloads {

/// Consecutive parts whose weights or gradients travel in one collective.
struct Bucket {
  std::vector<Part> parts;
  Parameters parameters;
  /// Among the stage's buckets, in the model's order.
  int number = 0;
};

/// What data parallelism asks of one pass through a chunk.
struct Duties {
  bool needs_weights = false;
  bool reduces_gradients = false;
  /// The step's last reduction of this chunk, which also combines the replicas of each shard.
  bool final_reduction = false;

  auto operator<=>(const Duties&) const = default;
};

class DataParallel {
 public:
  DataParallel(const Job& job, int stage);

  const std::vector<Bucket>& buckets(int chunk) const { return buckets_[chunk]; }
  std::vector<Duties> duties_of(const Tasks& tasks) const;

  /// ZeRO-1 and 2 gather the weights that the previous step updated, beside this one's first passes.
  void begin_step(BlockBuilder& program) const;
  /// Holds a pass until it has the weights of `in_order[position]`.
  void provide_weights(BlockBuilder& pass, Pass kind, const std::vector<Bucket>& in_order,
                       int position) const;
  void reduce_gradients(BlockBuilder& pass, const Bucket& bucket, bool final_reduction) const;
  void end_step(BlockBuilder& program) const;

 private:
  std::vector<Transfer> gathers(const Parameters& parameters) const;
  std::vector<Transfer> reductions(const Parameters& parameters, bool final_reduction) const;
  std::vector<Transfer> averagings() const;
  void average_with_other_sites(BlockBuilder& program) const;
  void start_gathers(BlockBuilder& block, const Bucket& bucket) const;
  void await_gathers(BlockBuilder& block, const Bucket& bucket) const;
  void cast_weights(BlockBuilder& block, const Parameters& parameters, Purpose purpose) const;
  void sum_tied_gradients(BlockBuilder& program) const;
  void update_weights(BlockBuilder& program) const;
  /// Without overlap, ZeRO-0 and 1 leave all reduction to the end of the step.
  bool reduces_in_passes() const { return job_.plan.dp_overlap || job_.zero >= 2; }
  bool stages_wait() const { return !carries_over(job_.plan.schedule); }

  const Job& job_;
  int stage_;
  Parameters held_;
  std::vector<std::vector<Bucket>> buckets_;
};

}  // namespace lockstep::workloads
