#include "workloads/serving/requests.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "common/random.hpp"
#include "common/special_functions.hpp"
#include "workloads/layers/step_list.hpp"

namespace lockstep::workloads {
namespace {

constexpr int quantile_count = 2048;
/// The fewest requests that represent a distribution, and the most different lengths among them.
constexpr int fewest_requests = 32;
constexpr int most_slices = 256;

double share_at(int quantile) {
  return (quantile + 0.5) / quantile_count;
}

std::vector<double> histogram_quantiles(const LengthDistribution& histogram) {
  std::map<int, double> weight_of;
  double total = 0;
  for (size_t index = 0; index < histogram.values->size(); ++index) {
    const double weight = histogram.weights ? (*histogram.weights)[index] : 1;
    weight_of[(*histogram.values)[index]] += weight;
    total += weight;
  }
  std::vector<double> quantiles;
  double passed = 0;
  for (const auto& [length, weight] : weight_of) {
    passed += weight;
    quantiles.resize(std::lround(passed / total * quantile_count), length);
  }
  return quantiles;
}

std::vector<double> quantiles_of(const Length& length) {
  if (const int* fixed = std::get_if<int>(&length)) {
    return {static_cast<double>(*fixed)};
  }
  const auto& distribution = std::get<LengthDistribution>(length);
  std::vector<double> quantiles;
  if (distribution.values) {
    quantiles = histogram_quantiles(distribution);
  } else {
    for (int quantile = 0; quantile < quantile_count; ++quantile) {
      const double share = share_at(quantile);
      quantiles.push_back(distribution.median
                              ? *distribution.median * std::exp(*distribution.sigma * normal_quantile(share))
                              : std::lerp(1.0 * *distribution.min, 1.0 * *distribution.max, share));
    }
  }
  for (double& tokens : quantiles) {
    tokens =
        std::clamp<double>(tokens, distribution.min.value_or(1), distribution.max.value_or(longest_sequence));
  }
  return quantiles;
}

/// `count` lengths in random order, each the mean of a slice of the quantiles.
std::vector<int> draw(const std::vector<double>& quantiles, int count, Random random) {
  const std::int64_t slices = std::min<std::int64_t>({count, most_slices, std::ssize(quantiles)});
  std::vector<int> lengths;
  for (std::int64_t slice = 0; slice < slices; ++slice) {
    const auto first = quantiles.begin() + std::ssize(quantiles) * slice / slices;
    const auto last = quantiles.begin() + std::ssize(quantiles) * (slice + 1) / slices;
    const double mean = std::accumulate(first, last, 0.0) / static_cast<double>(last - first);
    lengths.resize(count * (slice + 1) / slices, static_cast<int>(std::lround(mean)));
  }
  random.shuffle(lengths);
  return lengths;
}

/// Sums over sequences that will form one cohort.
struct Lengths {
  std::int64_t sequences = 0;
  std::int64_t tokens = 0;

  void add(std::int64_t length) {
    ++sequences;
    tokens += length;
  }
  std::int64_t mean() const { return (tokens + sequences / 2) / sequences; }
};

/// Attention's work grows with the square of a prompt, so a cohort's lengths lie within a factor of two.
ForwardPass pass_of_prompts(const std::vector<int>& prompts) {
  std::map<unsigned, Lengths> by_magnitude;
  for (const int prompt : prompts) {
    by_magnitude[std::bit_ceil(static_cast<unsigned>(prompt))].add(prompt);
  }
  ForwardPass pass;
  for (const auto& [magnitude, lengths] : by_magnitude) {
    pass.push_back({lengths.sequences, lengths.mean(), lengths.mean()});
  }
  return pass;
}

}  // namespace

RequestMix::RequestMix(const Inference& inference, std::uint64_t seed)
    : inputs_(quantiles_of(inference.input_tokens)),
      outputs_(quantiles_of(inference.output_tokens)),
      seed_(seed) {}

std::vector<Requests> RequestMix::batches(int size) const {
  const bool fixed = inputs_.front() == inputs_.back() && outputs_.front() == outputs_.back();
  std::vector<Requests> batches(fixed ? 1 : divide_up(fewest_requests, size));
  const int count = size * static_cast<int>(batches.size());
  const std::vector<int> inputs = draw(inputs_, count, Random(seed_, "prompt lengths"));
  const std::vector<int> outputs = draw(outputs_, count, Random(seed_, "answer lengths"));
  for (int request = 0; request < count; ++request) {
    batches[request / size].push_back({inputs[request], outputs[request]});
  }
  return batches;
}

std::vector<ForwardPass> prefill_passes(const Requests& requests, int most_tokens, int stages) {
  std::vector<int> prompts;
  for (const Request& request : requests) {
    prompts.push_back(request.input_tokens);
  }
  std::sort(prompts.begin(), prompts.end());
  const std::int64_t total = std::accumulate(prompts.begin(), prompts.end(), std::int64_t{0});
  const std::int64_t limit = std::min<std::int64_t>(most_tokens, divide_up(total, stages));

  std::vector<ForwardPass> passes;
  std::vector<int> packed;
  std::int64_t tokens = 0;
  for (const int prompt : prompts) {
    if (!packed.empty() && tokens + prompt > limit) {
      passes.push_back(pass_of_prompts(std::exchange(packed, {})));
      tokens = 0;
    }
    packed.push_back(prompt);
    tokens += prompt;
  }
  passes.push_back(pass_of_prompts(packed));
  return passes;
}

std::vector<ForwardPass> decode_passes(const Requests& requests, int step, int stages, int window) {
  // For each pass: the contexts within the window, and those beyond it.
  std::vector<std::array<Lengths, 2>> contexts;
  int unfinished = 0;
  for (const Request& request : requests) {
    if (request.output_tokens > step) {
      const int context = request.input_tokens + step;
      contexts.resize(std::min(stages, unfinished + 1));
      contexts[unfinished++ % stages][window > 0 && context > window ? 1 : 0].add(context);
    }
  }
  std::vector<ForwardPass> passes(contexts.size());
  for (size_t pass = 0; pass < passes.size(); ++pass) {
    for (const Lengths& lengths : contexts[pass]) {
      if (lengths.sequences > 0) {
        passes[pass].push_back({lengths.sequences, 1, lengths.mean()});
      }
    }
  }
  return passes;
}

}  // namespace lockstep::workloads
