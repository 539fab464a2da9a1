#include "analysis/out_folder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "common/errors.hpp"

namespace lockstep::analysis {
namespace {

namespace fs = std::filesystem;

struct Contents {
  const char* description;
  /// A folder that has this file holds such results.
  const char* marker;
  /// The tables that only some results of this kind have.
  std::vector<std::string> tables;
  /// What `lockstep plot` may have drawn.
  std::vector<std::string> figures;
};

/// In the order of FolderKind.
const std::array<Contents, 4> folder_contents = {{
    {"the results of a run",
     "result.json",
     {"fabric.csv", "pipeline.csv", "events.csv", "ranks.csv", "transfers.csv", "requests.csv"},
     {"waterfall", "inference", "pipeline", "network", "fabric", "memory", "progress", "checkpoint-interval",
      "finish", "latencies", "requests", "rates", "speeds", "slowdown", "breakdown"}},
    {"a sweep, a search or designs", "study.json"},
    {"a validation", "validation.csv", {}, {"validation"}},
    {"the summary of a profile", "profiled.json", {}, {"comparison", "ranks"}},
}};

bool holds(const fs::path& folder, const Contents& contents) {
  std::error_code unreadable;
  return fs::exists(folder / contents.marker, unreadable);
}

std::vector<std::string> derived_files(const Contents& contents) {
  std::vector<std::string> files = contents.tables;
  files.emplace_back("report.html");
  for (const std::string& figure : contents.figures) {
    files.insert(files.end(), {"plots/" + figure + ".png", "plots/" + figure + ".svg"});
  }
  return files;
}

}  // namespace

void claim_folder(const std::string& folder, FolderKind kind) {
  prepare_folder(folder);
  for (const Contents& other : folder_contents) {
    if (&other != &folder_contents[static_cast<size_t>(kind)] && holds(folder, other)) {
      throw InputError(fmt::format("{} already holds {} ({}); give another --out, or delete the folder",
                                   folder, other.description, other.marker));
    }
  }
}

void replace_results(const std::string& folder, FolderKind kind, std::vector<FileToWrite> files) {
  const Contents& contents = folder_contents[static_cast<size_t>(kind)];
  std::vector<std::string> stale =
      holds(folder, contents) ? derived_files(contents) : std::vector<std::string>{};
  for (FileToWrite& file : files) {
    std::erase(stale, file.path);
    file.path = fs::path(folder) / file.path;
  }
  write_files(files);
  for (const std::string& name : stale) {
    const fs::path file = fs::path(folder) / name;
    if (std::error_code error; !fs::remove(file, error) && error && error != std::errc::not_a_directory) {
      throw RunError(fmt::format("{} is from an earlier run, and cannot be removed: {}", file.string(),
                                 error.message()));
    }
  }
}

}  // namespace lockstep::analysis
