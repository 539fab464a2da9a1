// The sequences that a replica serves, and the forward passes that they make.
#pragma once

#include <cstdint>
#include <vector>

#include "workloads/serving/inference.hpp"

namespace lockstep::workloads {

struct Request {
  int input_tokens = 1;
  int output_tokens = 1;
};

/// Served together, from their prompts until the last of them has finished.
using Requests = std::vector<Request>;

/// Stands for distributions of lengths by the means of their equally likely slices, so that a few requests
/// keep the mean of a long tail.
class RequestMix {
 public:
  /// `seed` pairs prompts with answers, and deals the requests out to batches.
  RequestMix(const Inference& inference, std::uint64_t seed);

  /// Batches of `size`: one if the lengths are fixed, and otherwise enough to represent them.
  std::vector<Requests> batches(int size) const;

 private:
  /// Evenly spaced quantiles; only one of a fixed length.
  std::vector<double> inputs_;
  std::vector<double> outputs_;
  std::uint64_t seed_;
};

/// Sequences that are alike enough to share an attention kernel of their mean shape.
struct Cohort {
  std::int64_t sequences = 1;
  /// Per sequence. Keys beyond the queries come from the cache.
  std::int64_t queries = 1;
  std::int64_t keys = 1;

  bool decodes() const { return queries == 1 && keys > 1; }
  auto operator<=>(const Cohort&) const = default;
};

/// What goes through the model together.
using ForwardPass = std::vector<Cohort>;

/// Packs whole prompts into passes of up to `most_tokens`, and small enough that each of `stages` has one.
std::vector<ForwardPass> prefill_passes(const Requests& requests, int most_tokens, int stages);

/// The passes that follow each sequence's token number `step` (from 1) with the next: up to one for each of
/// `stages`, and none once all have finished. Contexts beyond a `window` above 0 form a cohort of their own.
std::vector<ForwardPass> decode_passes(const Requests& requests, int step, int stages, int window);

}  // namespace lockstep::workloads
