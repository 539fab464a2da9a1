#include "analysis/imports/import.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "analysis/imports/frameworks.hpp"
#include "analysis/imports/megatron.hpp"
#include "common/input/files.hpp"
#include "common/input/presets.hpp"
#include "common/text.hpp"
#include "topology/imports/formats.hpp"
#include "workloads/formats/hugging_face/hugging_face.hpp"

namespace lockstep::analysis {

namespace {

/// In the order in which they are read. A later kind is more exact, and overrides an earlier one.
enum class RunFileKind { ModelConfig, Script, Yaml, Toml, Log, Deepspeed, Node, Fabric };

struct RunFile {
  std::string path;
  std::string text;
  RunFileKind kind;
};

/// For a file whose name does not tell, by its first line that is no comment.
RunFileKind kind_of_text(const std::string& text) {
  for (const std::string& line : split(text, '\n')) {
    const std::string_view start = trim(line);
    if (start.starts_with('{') || start.starts_with("//")) {
      return RunFileKind::Deepspeed;
    }
    if (start.starts_with("#!")) {
      break;
    }
    if (!start.empty() && !start.starts_with('#')) {
      const std::string_view word = start.substr(0, start.find(' '));
      return word.starts_with('[') && word.ends_with(']')            ? RunFileKind::Toml
             : (word.ends_with(':') && word != ":") || word == "---" ? RunFileKind::Yaml
                                                                     : RunFileKind::Script;
    }
  }
  return RunFileKind::Script;
}

RunFile open_run_file(std::filesystem::path path) {
  if (std::error_code absent; std::filesystem::is_directory(path, absent)) {
    path /= "config.json";
  }
  RunFile file{path, read_text(path), RunFileKind::Log};
  if (trim(file.text).empty()) {
    throw InputError(file.path + ": the file is empty; check that the command that wrote it succeeded");
  }
  const std::map<std::string, RunFileKind> by_ending = {
      {".sh", RunFileKind::Script},      {".sbatch", RunFileKind::Script}, {".slurm", RunFileKind::Script},
      {".yaml", RunFileKind::Yaml},      {".yml", RunFileKind::Yaml},      {".toml", RunFileKind::Toml},
      {".json", RunFileKind::Deepspeed}, {".log", RunFileKind::Log}};
  if (topology::is_node_matrix(file.text) && !is_megatron_log(file.text)) {
    return {file.path, file.text, RunFileKind::Node};
  }
  if (topology::is_fabric_dump(file.text)) {
    return {file.path, "", RunFileKind::Fabric};
  }
  if (const auto known = by_ending.find(lower_case(path.extension().string())); known != by_ending.end()) {
    file.kind = known->second;
  } else if (!is_megatron_log(file.text)) {
    file.kind = kind_of_text(file.text);
  }
  if (file.kind != RunFileKind::Log && std::ssize(file.text) > limits::settings_bytes) {
    throw InputError(
        fmt::format("{}: a script or a file of settings may have at most {}; is it the right one?", file.path,
                    exact(Bytes{limits::settings_bytes})));
  }
  if (file.kind == RunFileKind::Deepspeed &&
      workloads::is_hugging_face_config(parse_json(file.text, file.path))) {
    file.kind = RunFileKind::ModelConfig;
  }
  return file;
}

void read_deepspeed_file(const RunFile& file, Draft& draft) {
  const Document document = parse_json_document(file.text, file.path);
  const Json& root = document.root;
  if (!root.contains("train_batch_size") && !root.contains("train_micro_batch_size_per_gpu") &&
      !root.contains("zero_optimization")) {
    throw InputError(
        fmt::format("{}: this JSON is neither DeepSpeed's, which has train_batch_size or zero_optimization, "
                    "nor a Hugging Face config.json",
                    file.path));
  }
  read_deepspeed({file.path, document}, draft);
}

void read_node(const topology::NodeMatrix& node, const std::string& path, Draft& draft) {
  draft.state("cluster.gpus", only_if(draft.value("software").is_null(), node.gpus));
  draft.state("cluster.gpus_per_node", node.gpus);
  draft.state("cluster.nics_per_node", only_if(node.nics > 0, node.nics));
  draft.state("cluster.scale_up", name_of(node.scale_up));
  for (const std::string& note : node.notes) {
    draft.warnings.push_back(fmt::format("{}: {}", path, note));
  }
}

std::string describe_origin(const std::vector<std::string>& paths, std::optional<Seconds> step) {
  std::vector<std::string> names;
  for (const std::string& path : paths) {
    names.push_back(decode_text(std::filesystem::path(path).filename().string()));
  }
  return "Imported from " + join(names) + (step ? ", which measured a step of " + pretty(*step) : "");
}

/// With its sections in the usual order.
ScenarioSource in_order(const ScenarioSource& source, const std::string& description) {
  Json document = {{"description", description}};
  for (const char* section : {"model", "cluster", "software", "plan", "training"}) {
    if (const Json* value = find_member(source.document(), section)) {
      document[section] = *value;
    }
  }
  for (const auto& other : source.document().items()) {
    (find_member(document, other.key()) != nullptr ? *find_member(document, other.key())
                                                   : document[other.key()]) = other.value();
  }
  return {document, "the imported scenario", source.folder()};
}

}  // namespace

std::optional<Seconds> ImportedRun::median_step() const {
  std::vector<Seconds> sorted = steps;
  std::ranges::sort(sorted);
  return sorted.empty() ? std::nullopt
                        : std::optional((sorted[sorted.size() / 2] + sorted[(sorted.size() - 1) / 2]) / 2);
}

ImportedRun import_run(const std::vector<std::string>& paths, const std::vector<std::string>& settings,
                       const ScenarioSource& base) {
  std::vector<RunFile> files;
  std::ranges::transform(paths, std::back_inserter(files), open_run_file);
  std::ranges::stable_sort(files, {}, &RunFile::kind);
  // The printed scenario may be saved anywhere, so paths on the command line are made absolute.
  ScenarioSource given(Json::object(), "--set", "/dev/null");
  std::ranges::for_each(settings, [&](const std::string& setting) { given.set(setting); });

  Draft draft(given);
  ImportedRun run{base};
  for (const RunFile& file : files) {
    switch (file.kind) {
      case RunFileKind::ModelConfig:
        draft.state_model(workloads::model_from_hugging_face(parse_json(file.text, file.path), file.path));
        break;
      case RunFileKind::Script:
        draft.replace_job(file.path, [&] { read_megatron_script(file.text, file.path, draft); });
        break;
      case RunFileKind::Yaml:
        draft.replace_job(file.path, [&] {
          read_nemo({file.path, parse_yaml(file.text, file.path)}, draft);
        });
        break;
      case RunFileKind::Toml:
        draft.replace_job(file.path, [&] {
          read_torchtitan({file.path, parse_toml(file.text, file.path)}, draft);
        });
        break;
      case RunFileKind::Log:
        draft.replace_job(file.path, [&] { run.steps = read_megatron_log(file.text, file.path, draft); });
        break;
      case RunFileKind::Deepspeed:
        read_deepspeed_file(file, draft);
        break;
      case RunFileKind::Node:
        read_node(topology::parse_node_matrix(file.text, file.path), file.path, draft);
        break;
      case RunFileKind::Fabric:
        draft.state("cluster.fabric.kind", "file");
        draft.state("cluster.fabric.file", std::filesystem::absolute(file.path).lexically_normal().string());
    }
  }
  const auto unstated = [](const char* reason) { return [=]() -> Json { throw Unknown{reason}; }; };
  draft.need("cluster.gpu", unstated("no framework's settings name the GPU (see lockstep list)"));
  draft.wish("cluster.gpus_per_node", unstated("the files do not say how many GPUs a node has"));
  draft.need("cluster.gpus", unstated("no file gives the size of the job"));
  const bool has_job = files.front().kind < RunFileKind::Node || given.has("model");
  if (has_job) {
    draft.need("training.global_batch", unstated("no file gives it"));
    draft.need("training.seq_len", unstated("no file gives it"));
  }
  run.source = in_order(draft.finish(base), describe_origin(paths, run.median_step()));
  run.scenario = resolve(run.source, has_job ? Needs::Workload : Needs::Cluster);
  run.not_modelled = draft.not_modelled;
  run.overridden = draft.overridden();
  run.warnings = draft.warnings;
  run.warnings.insert(run.warnings.end(), run.scenario.warnings.begin(), run.scenario.warnings.end());
  return run;
}

ImportedRun import_run(const std::vector<std::string>& paths, const std::vector<std::string>& settings) {
  return import_run(paths, settings, ScenarioSource(Json::object(), "", "."));
}

Json to_json(const ImportedRun& run) {
  Json json = {{"format_version", format_version}, {"scenario", run.source.document()}};
  if (const std::optional<Seconds> step = run.median_step()) {
    json["measured"] = {{"step_s", step->value}, {"iterations", run.steps.size()}};
  }
  json["not_modelled"] = run.not_modelled;
  json["warnings"] = run.warnings;
  return json;
}

}  // namespace lockstep::analysis
