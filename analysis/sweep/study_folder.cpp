#include "analysis/sweep/study_folder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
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
      {"command", "made by another command"}, {"format_version", "in another format"},
      {"scenario", "of another scenario"},    {"set", "with other settings"},
      {"budget_usd", "with another budget"},  {"power_mw", "with another limit on power"},
      {"workloads", "of other workloads"}};
  for (const auto& [key, words] : parts) {
    if (!saved.is_object() || saved.value(key, Json()) != study.value(key, Json())) {
      return words;
    }
  }
  return "";
}

/// Where each point of the earlier sweep is in the later one. Nothing if it lacks any of them.
std::optional<std::vector<size_t>> places_in(const Sweep& later, const Sweep& earlier) {
  const auto values_of = [](const Sweep& sweep, size_t point) {
    std::map<std::string, std::string> values;
    std::ranges::for_each(sweep.values_at(point),
                          [&](const Setting& each) { values[each.key] = each.value; });
    return values;
  };
  std::map<std::map<std::string, std::string>, size_t> place_of;
  for (size_t point = 0; point < later.size(); ++point) {
    place_of.try_emplace(values_of(later, point), point);
  }
  std::vector<size_t> places;
  for (size_t point = 0; point < earlier.size(); ++point) {
    const auto found = place_of.find(values_of(earlier, point));
    if (found == place_of.end()) {
      return std::nullopt;
    }
    places.push_back(found->second);
  }
  return places;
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
  } else if (saved.value("vary", Json()) != study["vary"]) {
    extend_to(sweep, command != "search");
  }
  if (saved != study) {
    write_file(path_of(study_file), json_text(study));
  }
  prepare_folder(path_of(points_folder));
}

void StudyFolder::extend_to(const Sweep& sweep, bool has_points) const {
  const std::optional<std::vector<size_t>> places = places_in(sweep, read_sweep(path_of(study_file)));
  if (!places) {
    throw InputError(
        fmt::format("{} already holds a study that varies other keys or values; keep all of its values and "
                    "add yours, or give another --out",
                    path_));
  }
  // A file that stays behind in its old place has the wrong values for it, and is replaced.
  std::vector<FileToWrite> moved;
  for (size_t point = 0; has_points && point < places->size(); ++point) {
    const size_t place = (*places)[point];
    Json result =
        has(point_file(point)) ? Json::parse(read_bytes(path_of(point_file(point))), nullptr, false) : Json();
    if (result.is_object() && result.contains("point") && result["point"].is_object()) {
      result["point"].update({{"index", place}, {"values", to_json(sweep.values_at(place))}});
      moved.push_back({path_of(point_file(place)), json_text(result)});
    }
  }
  remove(table_file);
  write_files(moved);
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
