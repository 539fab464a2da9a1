// Finds Megatron's command line in a script, and reads it as Python's argparse would.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "analysis/imports/launchers.hpp"
#include "analysis/imports/megatron.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {

namespace {

using shell::Words;

/// An argument that has one of these words in its name changes neither a step's time nor its memory.
const Words harmless_words = {
    "adam",     "amax",       "aux",        "balancing", "base",    "cache",       "ckpt",      "clip",
    "data",     "dataloader", "decay",      "eod",       "epsilon", "eval",        "exit",      "file",
    "finetune", "gc",         "hysteresis", "init",      "load",    "log",         "logger",    "lr",
    "mmap",     "mscale",     "nan",        "percent",   "profile", "rank",        "save",      "scale",
    "scaling",  "score",      "seed",       "softmax",   "split",   "tensorboard", "timeout",   "tokenizer",
    "vocab",    "wandb",      "workers",    "ids",       "backend", "embeddings",  "embedding", "mcore",
    "flash",    "rate"};

bool is_flag(const std::string& word) {
  return word.starts_with("--") && word.size() > 2;
}

/// The setting that a flag stands for, and the value that it gives as a switch.
std::pair<std::string, bool> setting_of(const std::string& flag) {
  const std::map<std::string, std::string> renamed = {
      {"fp8_format", "fp8"},
      {"fp4_format", "fp4"},
      {"fp8_hybrid", "fp8"},
      {"fp8_e4m3", "fp8"},
      {"use_nccl_ub", "nccl_ub"},
      {"microbatch_group_size_per_virtual_pipeline_stage", "microbatch_group_size_per_vp_stage"},
      {"overlap_p2p_communication_warmup_flush", "overlap_p2p_comm_warmup_flush"},
      {"disable_bias_linear", "no_add_bias_linear"},
      {"no_overlap_p2p_communication", "no_overlap_p2p_comm"},
      {"torch_fsdp2_no_reshard_after_forward", "no_torch_fsdp2_reshard_after_forward"}};
  std::string name = flag.substr(2, flag.find('=') - 2);
  std::ranges::replace(name, '-', '_');
  name = renamed.contains(name) ? renamed.at(name) : name;
  const bool negates = (name.starts_with("no_") && name != "no_rope_freq") || name.starts_with("disable_");
  return {negates ? name.substr(name.find('_') + 1) : name, !negates};
}

/// The position of the Python program, or the end if the command does not launch Megatron.
Words::const_iterator program_in(const Words& words) {
  const auto is_own = [](const std::string& word) {
    const Words usual = {"hidden_size", "micro_batch_size", "num_attention_heads", "seq_length",
                         "tensor_model_parallel_size"};
    return is_flag(word) && std::ranges::count(usual, setting_of(word).first) > 0;
  };
  const auto first = std::ranges::find_if(words, is_own);
  const auto program = std::find_if(std::reverse_iterator(first), words.rend(),
                                    [](const std::string& word) { return word.ends_with(".py"); });
  return first == words.end() ? first : program != words.rend() ? program.base() - 1 : words.begin();
}

/// The script, or one that launches the arguments which the text lists. Its lines keep their numbers.
std::string as_script(const std::string& text) {
  for (const std::string& line : split(text, '\n')) {
    if (!trim(line).empty() && !trim(line).starts_with('#')) {
      return trim(line).starts_with("--") ? "words=( " + text + "\n); python pretrain.py \"${words[@]}\""
                                          : text;
    }
  }
  return text;
}

const shell::Command& launch_in(const shell::Reading& reading, const std::string& path) {
  const shell::Command* launch = nullptr;
  const auto arguments_of = [](const Words& words) { return Words(program_in(words), words.end()); };
  for (const shell::Command& command : reading.commands) {
    if (arguments_of(command.words).empty()) {
      continue;
    }
    if (launch != nullptr && arguments_of(launch->words) != arguments_of(command.words)) {
      throw InputError(
          fmt::format("{}: the script may launch Megatron here, and with other arguments at {}; keep one "
                      "launch, or import the log of the run that you mean",
                      command.place, launch->place));
    }
    launch = &command;
  }
  if (launch == nullptr) {
    throw InputError(
        fmt::format("{}: no command has Megatron's arguments, such as --hidden-size. If the script gets them "
                    "from another program, "
                    "import the run's log, which lists them all. Other frameworks' settings are read from "
                    "their YAML, TOML or JSON",
                    path));
  }
  return *launch;
}

void warn_of_arguments_in(const std::string& cause, Warnings& warnings) {
  if (!cause.empty()) {
    warnings.push_back(cause + " may add arguments, which are missed; the run's log lists them all");
  }
}

/// A gap after an argument is its value, unless the argument takes none.
void warn_of_gaps_after_switches(const FrameworkSettings& settings, Warnings& warnings) {
  const Words take_values = {"dir",  "file",    "interval", "iters", "load", "lr",  "model",
                             "name", "project", "path",     "rank",  "save", "seed"};
  for (const auto& [name, entry] : settings.entries()) {
    const Words parts = split(name, '_');
    if (settings.was_read(name) ? settings.was_read_as_switch(name)
                                : std::ranges::find_first_of(parts, take_values) == parts.end()) {
      warn_of_arguments_in(entry.followed_by, warnings);
    }
  }
}

void refuse_other_models(const std::string& program, const std::string& place) {
  const Words others = {"bert", "t5", "ict", "retro", "vision", "vlm"};
  const Words parts = split(std::filesystem::path(program).stem().string(), '_');
  if (parts.size() > 1 && parts[0] == "pretrain" && std::ranges::count(others, parts[1]) > 0) {
    throw InputError(fmt::format("{}: {} trains no decoder of text, and only those can be imported", place,
                                 quote(program)));
  }
}

void list_unused_arguments(const FrameworkSettings& settings, Draft& draft) {
  const Words implied = {"sequence_parallel",
                         "moe_enable_deepep",
                         "recompute_method",
                         "recompute_num_layers",
                         "kv_channels",
                         "ffn_hidden_size",
                         "qk_layernorm",
                         "overlap_param_gather",
                         "num_query_groups",
                         "add_qkv_bias",
                         "use_precision_aware_optimizer",
                         "exp_avg_sq_dtype",
                         "moe_router_enable_expert_bias",
                         "use_distributed_optimizer",
                         "fp16",
                         "bf16",
                         "overlap_p2p_comm",
                         "te_rng_tracker",
                         "num_layers"};
  for (const auto& [name, entry] : settings.entries()) {
    const Words parts = split(name, '_');
    if (!settings.was_read(name) && std::ranges::count(implied, name) == 0 &&
        std::ranges::find_first_of(parts, harmless_words) == parts.end()) {
      draft.leave_out(entry.place, "this argument is not used");
    }
  }
}

}  // namespace

FrameworkSettings megatron_arguments(
    const Words& words, const shell::Gaps& gaps, const std::string& file,
    const std::function<std::string(const std::string&, const std::string&)>& place_of, Warnings& warnings) {
  FrameworkSettings settings(file);
  const auto is_gap = [&](const std::string& value) { return gaps.exactly(value) != nullptr; };
  // Returns the cause of a gap that may hold any argument at all.
  const auto take_gap = [&](const std::string& word) -> std::string {
    const shell::Gap* gap = gaps.exactly(word);
    for (const std::string& candidate : gap != nullptr ? gap->candidates : Words{}) {
      if (is_flag(candidate)) {
        settings.put(setting_of(candidate).first, {nullptr, place_of(candidate, ""), because_of(*gap)});
      }
    }
    return gap != nullptr && !gap->is_unset && gap->candidates.empty() ? gap->cause : "";
  };
  const auto take_gaps = [&](Words::const_iterator first, Words::const_iterator end) {
    std::for_each(first, end,
                  [&](const std::string& word) { warn_of_arguments_in(take_gap(word), warnings); });
  };
  auto word = std::ranges::find_if(words, is_flag);
  take_gaps(words.begin(), word);
  while (word != words.end()) {
    const auto next = std::find_if(word + 1, words.end(), is_flag);
    const std::string flag = word->substr(0, word->find('='));
    Words values(word + 1, next);
    if (flag != *word) {
      values.insert(values.begin(), word->substr(flag.size() + 1));
    }
    // A gap after the first value stands for further arguments, if for anything.
    const auto own_end =
        values.empty() ? values.end() : std::find_if(values.begin() + 1, values.end(), is_gap);
    const std::string value = join({values.begin(), own_end}, " ");
    const auto [name, as_switch] = setting_of(flag);
    const shell::Gap* gap = gaps.in(value);
    const bool is_switch = values.empty() || (is_gap(value) && std::ranges::any_of(gap->candidates, is_flag));
    settings.put(name,
                 {is_switch ? Json(as_switch) : Json(value), place_of(flag, values.empty() ? "" : values[0]),
                  gap != nullptr && !is_switch ? because_of(*gap) : "", as_switch, take_gap(value)});
    take_gaps(own_end, values.end());
    word = next;
  }
  return settings;
}

void read_megatron_script(const std::string& text, const std::string& path, Draft& draft) {
  const Words sbatch = sbatch_options(text);
  const shell::Reading reading = shell::read_script(as_script(text), path, slurm_environment(sbatch));
  draft.warnings.insert(draft.warnings.end(), reading.warnings.begin(), reading.warnings.end());
  const shell::Command& launch = launch_in(reading, path);
  const auto program = program_in(launch.words);
  refuse_other_models(*program, launch.place);
  const Words lines = split(text, '\n');
  // Words lose their lines on their way through variables, so the line is the likeliest one that has the
  // flag.
  const auto place_of = [&](const std::string& flag, const std::string& value) {
    for (const std::string& wanted : {flag + " " + value, flag + "=", flag + " ", flag}) {
      const auto has_it = [&](const std::string& line) { return line.find(wanted) < line.find('#'); };
      if (const auto line = std::ranges::find_if(lines, has_it); line != lines.end()) {
        return fmt::format("{}, line {}: {}", path, line - lines.begin() + 1, flag);
      }
    }
    return fmt::format("{}: {}", launch.place, shell::has_mark(flag) ? "an argument" : quote(flag));
  };
  const FrameworkSettings settings =
      megatron_arguments({program, launch.words.end()}, reading.gaps, path, place_of, draft.warnings);
  read_launchers(
      sbatch,
      {{launch.words.begin(), program == launch.words.begin() ? launch.words.end() : program}, launch.place},
      reading.gaps, draft);
  read_megatron(settings, draft);
  warn_of_gaps_after_switches(settings, draft.warnings);
  list_unused_arguments(settings, draft);
  if (const auto& unset = reading.gaps.left_to_caller; !unset.empty()) {
    draft.warnings.push_back(fmt::format("{} is read as if its caller had set none of {}", path,
                                         join({unset.begin(), unset.end()})));
  }
}

}  // namespace lockstep::analysis
