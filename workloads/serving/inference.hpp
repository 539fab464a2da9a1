// What a model is asked to serve: the `inference` keys of a scenario.
#pragma once

#include <array>
#include <optional>
#include <variant>
#include <vector>

#include "common/errors.hpp"
#include "common/input/keys.hpp"
#include "common/kernel.hpp"

namespace lockstep::workloads {

struct Model;
struct Plan;

/// Either log-normal, by `median` and `sigma`, or a histogram, by `values` and `weights`.
struct LengthDistribution {
  std::optional<double> median;
  std::optional<double> sigma;
  std::optional<std::vector<int>> values;
  std::optional<std::vector<double>> weights;
  std::optional<int> max;
};

/// In tokens.
using Length = std::variant<int, LengthDistribution>;

enum class LargestBatch { Max };
constexpr auto names(LargestBatch) {
  return std::array{"max"};
}

constexpr int longest_sequence = 1 << 24;
constexpr int largest_batch = 1 << 16;

struct Inference {
  Length input_tokens;
  Length output_tokens;
  std::variant<LargestBatch, int> batch;
  Precision precision = Precision::Bf16;
  std::optional<Precision> kv_precision;
  bool offload = false;
  int prefill_tokens = 0;
};

void describe(Keys& keys, LengthDistribution& distribution);
void describe(Keys& keys, Inference& inference);

void check(const Inference& inference, const Model& model, const Plan& plan, Problems& problems,
           Warnings& warnings);

}  // namespace lockstep::workloads
