#include "analysis/validation/measured_file.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "analysis/imports/import.hpp"
#include "analysis/imports/megatron.hpp"
#include "analysis/validation/measured_table.hpp"
#include "analysis/validation/nccl_log.hpp"
#include "common/input/files.hpp"
#include "common/input/presets.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {

namespace {

/// The log tells the job. The surroundings keep only their hardware and software.
Measurement read_training_log(const std::string& path, const Surroundings& surroundings, Warnings& warnings) {
  Json hardware = Json::object();
  for (const char* section : {"cluster", "software", "algorithms"}) {
    if (surroundings.base.has(section)) {
      hardware[section] = *find_member(surroundings.base.document(), section);
    }
  }
  const ImportedRun run =
      import_run({path}, surroundings.settings, {hardware, path, surroundings.base.folder()});
  if (run.steps.empty()) {
    throw InputError(fmt::format(
        "{}: the log times no iteration at the full batch but the first, which includes the start; "
        "give a longer one",
        path));
  }
  for (const std::string& setting : run.not_modelled) {
    warnings.push_back("not modelled: " + setting);
  }
  if (!run.overridden.empty()) {
    warnings.push_back(fmt::format("{}: --set changes {}, so the simulated job is not the measured one", path,
                                   join(run.overridden)));
  }
  warnings.insert(warnings.end(), run.warnings.begin(), run.warnings.end());
  return {
      .place = path,
      .id = fmt::format("median of {} iterations on {} GPUs", run.steps.size(), run.scenario.cluster.gpus),
      .source = path,
      .scenario = run.scenario,
      .value = run.median_step()->value};
}

}  // namespace

std::vector<Measurement> read_measured_file(const std::string& path, const Surroundings& surroundings,
                                            Warnings& warnings) {
  const std::string text = read_text(path);
  if (trim(text).empty()) {
    throw InputError(path + ": the file is empty; check that the job that wrote it ran");
  }
  if (is_megatron_log(text)) {
    return {read_training_log(path, surroundings, warnings)};
  }
  return is_nccl_log(text) ? read_nccl_log(text, path, surroundings, warnings)
                           : read_measured_table(text, path, surroundings, warnings);
}

}  // namespace lockstep::analysis
