#include "analysis/step/trace_export.hpp"

#include <map>
#include <nlohmann/json.hpp>

#include "analysis/step/step.hpp"
#include "common/input/files.hpp"
#include "common/names.hpp"
#include "platforms/kernel_time.hpp"
#include "workloads/formats/chakra/export.hpp"
#include "workloads/formats/native/native.hpp"

namespace lockstep::analysis {

namespace {

Bytes write_native(const workloads::Trace& trace, const std::string& folder) {
  prepare_folder(folder);
  const std::string text = workloads::native_text(trace);
  write_file(folder + "/" + workloads::native_file_name, text);
  return {static_cast<double>(text.size())};
}

Bytes write_chakra(const Scenario& scenario, const workloads::Trace& trace, const std::string& folder,
                   const Progress& progress) {
  const platforms::Gpu& gpu = scenario.cluster.gpu;
  const platforms::Tuning tuning = platforms::tuning_for(scenario.software, gpu);
  const auto kernel_time = [&](const Kernel& kernel) { return platforms::kernel_time(kernel, gpu, tuning); };
  return workloads::chakra::write_folder(trace, kernel_time, folder, progress);
}

}  // namespace

TraceExport export_trace(const Scenario& scenario, workloads::TraceFormat format, const std::string& folder,
                         const Progress& progress) {
  require_one_job(scenario, "writing a trace");
  if (!scenario.training) {
    throw InputError(
        "a trace is one step of training, so it needs a scenario with training, and no collective");
  }
  require_workload(scenario);
  const workloads::Trace trace = training_trace(scenario);
  TraceExport exported{.format = format, .ranks = trace.ranks(), .warnings = scenario.warnings};
  exported.size = format == workloads::TraceFormat::Native ? write_native(trace, folder)
                                                           : write_chakra(scenario, trace, folder, progress);
  std::map<int, int> ranks_of_program;
  for (const int program : trace.program_of_rank) {
    ++ranks_of_program[program];
  }
  for (const auto& [program, ranks] : ranks_of_program) {
    ++exported.programs;
    exported.operations += ranks * expanded_length(trace, program);
  }
  return exported;
}

Json to_json(const TraceExport& exported) {
  return {{"format_version", format_version},
          {"format", name_of(exported.format)},
          {"ranks", exported.ranks},
          {"programs", exported.programs},
          {"operations", static_cast<std::int64_t>(exported.operations)},
          {"size_bytes", static_cast<std::int64_t>(exported.size.value)},
          {"warnings", exported.warnings}};
}

}  // namespace lockstep::analysis
