// Megatron's two notations for layers: Python's lists, and the letters of a pipeline's layout.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "analysis/imports/megatron.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {

namespace {

constexpr size_t longest_pattern = 1 << 16;

/// Writes out the repetitions in a setting. `x*3`, `(xy)*3` and `[x,y]*3` repeat what stands before the star.
/// Brackets, commas, plus signs, quotes and spaces are dropped.
std::string unrolled(const FrameworkSettings& settings, const std::string& name) {
  const std::string text = settings.text(name);
  std::string letters;
  std::vector<size_t> open;
  size_t last_item = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '(' || letter == '[') {
      open.push_back(letters.size());
    } else if ((letter == ')' || letter == ']') && !open.empty()) {
      last_item = open.back();
      open.pop_back();
    } else if (letter == '*') {
      const size_t end = std::min(text.find_first_not_of(" 0123456789", at + 1), text.size());
      const std::optional<double> times = parse_number(trim(text.substr(at + 1, end - at - 1)));
      const std::string item = letters.substr(last_item);
      if (!times || static_cast<double>(letters.size()) + *times * static_cast<double>(item.size() + 1) >
                        longest_pattern) {
        settings.refuse(name, fmt::format("needs a count after each *, and at most {} layers",
                                          with_commas(longest_pattern)));
      }
      letters.resize(last_item);
      for (int time = 0; time < *times; ++time) {
        letters += item;
      }
      at = end - 1;
    } else if (std::string_view(",+ '\"").find(letter) == std::string_view::npos) {
      last_item = letters.size();
      letters += letter;
    }
  }
  return letters;
}

/// The layers in each chunk of a layout such as "Et*3|(tt|)*29,m|L".
std::vector<int> layout_of(const FrameworkSettings& settings, const std::string& name,
                           std::string_view layer_letters) {
  std::vector<int> layers;
  const std::string letters =
      name == "pipeline_model_parallel_layout" ? unrolled(settings, name) : settings.text(name);
  for (const std::string& chunk : split(letters.substr(0, letters.find('/')), '|')) {
    layers.push_back(static_cast<int>(std::ranges::count_if(
        chunk, [&](char letter) { return layer_letters.find(letter) != std::string_view::npos; })));
  }
  return layers;
}

/// The layers of each stage, before they are divided into its chunks. The embedding and the loss may each
/// count as one.
std::vector<int> stage_sizes(const FrameworkSettings& settings, int layers, int stages) {
  const std::string first = "decoder_first_pipeline_num_layers";
  const std::string last = "decoder_last_pipeline_num_layers";
  std::vector<int> sizes(stages, -1);
  sizes.front() = settings.integer(first, -1, 0);
  sizes.back() = settings.integer(last, sizes.back(), 0);
  const auto open = static_cast<int>(std::ranges::count(sizes, -1));
  const std::int64_t left = layers - std::accumulate(sizes.begin(), sizes.end(), std::int64_t{open});
  if (left < 0 || (open > 0 ? left % open : left) != 0) {
    settings.refuse(
        "pipeline_model_parallel_size",
        fmt::format("leaves {} layers for {} equal stages, so Megatron would refuse it", left, open));
  }
  std::ranges::replace(sizes, -1, static_cast<int>(left / std::max(open, 1)));
  return sizes;
}

/// In the model's order.
std::vector<int> layers_of_chunks(const FrameworkSettings& settings, const Draft& draft) {
  const int stages = draft.integer("plan.pp");
  if (settings.has("pipeline_model_parallel_layout")) {
    return layout_of(settings, "pipeline_model_parallel_layout", "t");
  }
  for (const char* hybrid : {"hybrid_layer_pattern", "hybrid_override_pattern"}) {
    if (settings.text(hybrid).find('|') != std::string::npos) {
      return layout_of(settings, hybrid, "M*-EG");
    }
  }
  const int embedding = settings.flag("account_for_embedding_in_pipeline_split") ? 1 : 0;
  const int loss = settings.flag("account_for_loss_in_pipeline_split") ? 1 : 0;
  const int layers = draft.integer("model.layers");
  if (stages > layers + 2 || layers > static_cast<int>(longest_pattern)) {
    settings.refuse("pipeline_model_parallel_size", fmt::format("does not suit {} layers", layers));
  }
  const std::vector<int> sizes = stage_sizes(settings, layers + embedding + loss, stages);
  std::string name = "num_layers_per_virtual_pipeline_stage";
  int chunks = sizes.front() / settings.integer(name, std::max(1, sizes.front()));
  for (const char* count : {"num_virtual_stages_per_pipeline_rank", "virtual_pipeline_model_parallel_size"}) {
    name = settings.has(count) ? count : name;
    chunks = settings.integer(count, chunks);
  }
  const int per_chunk = settings.integer("num_layers_per_virtual_pipeline_stage", 1);
  if (chunks < 1 ||
      std::ranges::any_of(sizes, [&](int size) { return size % chunks != 0 || size % per_chunk != 0; })) {
    settings.refuse(
        name,
        fmt::format("does not divide a stage's {} layers evenly, so Megatron would refuse it", sizes.back()));
  }
  std::vector<int> in_order;
  for (int chunk = 0; chunk < chunks * stages; ++chunk) {
    in_order.push_back(sizes[chunk % stages] / chunks);
  }
  in_order.front() -= embedding;
  in_order.back() -= loss;
  return in_order;
}

}  // namespace

std::vector<int> megatron_pattern(const FrameworkSettings& settings, const std::string& name) {
  std::vector<int> pattern;
  for (const char digit : unrolled(settings, name)) {
    if (digit != '0' && digit != '1') {
      settings.refuse(name, "is neither a number nor a list of 0 and 1");
    }
    pattern.push_back(digit - '0');
  }
  return pattern;
}

void read_megatron_stages(const FrameworkSettings& settings, Draft& draft) {
  if (!draft.exceeds("plan.pp", 1)) {
    return;
  }
  draft.state("plan.schedule", "1f1b");
  draft.need("plan.virtual_stages",
             [&] { return layers_of_chunks(settings, draft).size() / draft.integer("plan.pp"); });
  draft.need("plan.layers_per_stage", [&] {
    const std::vector<int> layers = layers_of_chunks(settings, draft);
    const bool is_own = draft.integer("plan.virtual_stages") == std::ssize(layers) / draft.integer("plan.pp");
    return only_if(is_own, layers_if_unusual(layers));
  });
  // Only its interleaved schedule overlaps sends.
  draft.need("plan.pp_overlap", [&] {
    return draft.integer("plan.virtual_stages") > 1 && settings.flag("overlap_p2p_comm", true);
  });
}

}  // namespace lockstep::analysis
