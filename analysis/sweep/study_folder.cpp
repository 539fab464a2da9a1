#include "analysis/sweep/study_folder.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <utility>

#include "analysis/out_folder.hpp"
#include "analysis/sweep/sweep_file.hpp"
#include "common/errors.hpp"
#include "common/input/files.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {
namespace {

namespace fs = std::filesystem;

constexpr const char* points_folder = "points";

/// The first part of two studies that differs, in words; empty if they ask the same question.
std::string difference(const Json& saved, const Json& study) {
  const std::vector<std::pair<const char*, const char*>> parts = {
      {"command", "made by another command"},
      {"format_version", "in another format"},
      {"scenario", "of another scenario"},
      {"set", "with other settings"},
      {"vary", "that varies other keys or values"}};
  for (const auto& [key, words] : parts) {
    if (!saved.contains(key) || saved[key] != study[key]) {
      return words;
    }
  }
  return "";
}

}  // namespace

StudyFolder::StudyFolder(std::string path, std::string_view command, const Sweep& sweep)
    : path_(std::move(path)) {
  Json study = to_json(sweep);
  study["command"] = command;
  claim_folder(path_, FolderKind::Study);
  study["folder_from_here"] = fs::proximate(sweep.base.folder(), path_).string();
  const Json saved = has(study_file) ? read_json(path_of(study_file)) : Json();
  if (saved.is_null()) {
    check_is_free();
  } else if (const std::string words = difference(saved, study); !words.empty()) {
    throw InputError(
        fmt::format("{} already holds a study {}; give another --out, or delete the folder", path_, words));
  }
  if (saved != study) {
    write_file(path_of(study_file), json_text(study));
  }
  prepare_folder(path_of(points_folder));
}

void StudyFolder::check_is_free() const {
  for (const char* file : {table_file, points_folder, "search.json", "winner.json"}) {
    if (has(file)) {
      throw InputError(
          fmt::format("{} already holds {}, which is not from this study; give another --out", path_, file));
    }
  }
}

std::string StudyFolder::point_file(size_t point) {
  return fmt::format("{}/{:05}.json", points_folder, point);
}

std::string StudyFolder::path_of(std::string_view file) const {
  return (fs::path(path_) / file).string();
}

bool StudyFolder::has(std::string_view file) const {
  std::error_code error;
  return fs::exists(path_of(file), error);
}

void StudyFolder::remove(std::string_view file) const {
  std::error_code error;
  fs::remove(path_of(file), error);
  if (error) {
    throw RunError(fmt::format("cannot remove {}: {}", path_of(file), error.message()));
  }
}

void StudyFolder::remove_points_from(size_t first) const {
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(path_of(points_folder), error)) {
    const std::string name = entry.path().filename().string();
    const std::optional<double> point = parse_number(entry.path().stem().string());
    const bool is_later_point = point && *point >= static_cast<double>(first) && name.ends_with(".json");
    if (is_later_point || name.ends_with(".partial")) {
      remove(fmt::format("{}/{}", points_folder, name));
    }
  }
}

}  // namespace lockstep::analysis
