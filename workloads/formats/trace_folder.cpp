#include "workloads/formats/trace_folder.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "common/input/files.hpp"
#include "workloads/formats/chakra/import.hpp"
#include "workloads/formats/native/native.hpp"
#include "workloads/formats/profiler/replayable.hpp"

namespace lockstep::workloads {

LoadedTrace read_trace(const std::string& path, const Progress& progress) {
  namespace fs = std::filesystem;
  std::error_code error;
  const bool is_folder = fs::is_directory(path, error);
  const std::string native_file = is_folder ? (fs::path(path) / native_file_name).string() : path;
  const bool has_native_file = fs::exists(native_file, error);
  const std::optional<chakra::Files> chakra_files = chakra::find_files(path);

  // A profiler's trace may well be called trace.json. Beside a trace of another kind, it is only its
  // timeline.
  if (!chakra_files && profiler::holds_profile(has_native_file ? native_file : path)) {
    auto [trace, measured, warnings] = profiler::replayable(profiler::read_profile(path, progress));
    return {.trace = std::move(trace), .warnings = std::move(warnings), .measured = measured};
  }
  if (chakra_files && is_folder && has_native_file) {
    throw InputError(fmt::format("{}: the folder holds a native and a Chakra trace; name {} or {}", path,
                                 native_file, chakra_files->of_rank.front()));
  }
  LoadedTrace loaded;
  if (chakra_files) {
    loaded.format = TraceFormat::Chakra;
    loaded.trace = chakra::read_files(*chakra_files, loaded.warnings, progress);
  } else if (has_native_file) {
    loaded.trace = parse_native(read_text(native_file, limits::trace_file_bytes), native_file, progress);
  } else {
    throw InputError(fmt::format(
        "{}: {}; name a folder that holds {}, Chakra files such as name.0.et, or the PyTorch profiler's "
        "traces",
        path, is_folder ? "there is no trace here" : "there is no such file or folder", native_file_name));
  }
  return loaded;
}

}  // namespace lockstep::workloads
