#include "workloads/formats/chakra/folder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "common/errors.hpp"
#include "common/input/json.hpp"
#include "common/text.hpp"

namespace lockstep::workloads::chakra {
namespace {

namespace fs = std::filesystem;

struct RankFile {
  std::string prefix;
  double rank = 0;
};

/// Reads "gpt.3.et", "gpt_3.et" or "gpt.3.et.gz". A name without a number is rank 0's.
std::optional<RankFile> parse_name(std::string name) {
  const auto strip = [&](std::string_view ending) {
    const bool has_ending = lower_case(name).ends_with(ending);
    name.resize(name.size() - (has_ending ? ending.size() : 0));
    return has_ending;
  };
  strip(".gz");
  if (!strip(".et")) {
    return std::nullopt;
  }
  const size_t digits = name.find_last_not_of("0123456789") + 1;
  const double rank = parse_number(name.substr(digits)).value_or(0);
  name.resize(digits);
  strip(".");
  return RankFile{name, rank};
}

/// Sorted, and without hidden files such as the "._name" that macOS leaves.
std::set<std::string> names_in(const fs::path& folder) {
  std::set<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (const std::string name = entry->path().filename().string(); !name.starts_with(".")) {
      names.insert(name);
    }
  }
  return names;
}

/// Throws InputError unless `json` lists distinct ranks of the trace.
std::vector<int> read_members(const Json& json, const std::string& name, int ranks) {
  if (!json.is_array()) {
    throw InputError(fmt::format("group {} must be a list of ranks, not {}", quote(name), brief(json)));
  }
  std::vector<int> members;
  for (const Json& member : json) {
    const double rank = member.is_number() ? member.get<double>() : -1;
    if (rank < 0 || rank >= ranks || rank != static_cast<int>(rank)) {
      throw InputError(fmt::format("group {} lists rank {}, but there are files only for ranks 0 to {}",
                                   quote(name), brief(member), ranks - 1));
    }
    members.push_back(static_cast<int>(rank));
  }
  if (std::set(members.begin(), members.end()).size() != members.size()) {
    throw InputError(fmt::format("group {} lists a rank twice", quote(name)));
  }
  return members;
}

bool looks_like_groups(const fs::path& file) {
  try {
    const Json json = read_json(file.string());
    const auto is_list = [](const Json& value) {
      return value.is_array() && (value.empty() || value[0].is_number());
    };
    return json.is_object() && !json.empty() && std::all_of(json.begin(), json.end(), is_list);
  } catch (const InputError&) {
    return false;
  }
}

/// The name decides where it can, so that a damaged group file is reported instead of passed over.
std::vector<std::string> group_file_candidates(const Files& files) {
  std::vector<std::string> json_files;
  std::vector<std::string> candidates;
  for (const std::string& name : names_in(files.folder)) {
    if (name == files.prefix + ".json" && name != "trace.json") {
      return {name};
    }
    if (lower_case(name).ends_with(".json")) {
      (lower_case(name).find("group") == std::string::npos ? json_files : candidates).push_back(name);
    }
  }
  if (candidates.empty()) {
    std::copy_if(json_files.begin(), json_files.end(), std::back_inserter(candidates),
                 [&](const std::string& name) { return looks_like_groups(fs::path(files.folder) / name); });
  }
  return candidates;
}

}  // namespace

std::optional<Files> find_files(const std::string& path) {
  fs::path folder = path;
  std::optional<std::string> wanted_prefix;
  if (std::error_code error; !fs::is_directory(folder, error)) {
    const std::string name = folder.filename().string();
    wanted_prefix = parse_name(name).value_or(RankFile{name}).prefix;
    folder = folder.has_parent_path() ? folder.parent_path() : ".";
  }

  std::map<std::string, std::multimap<double, std::string>> traces;
  for (const std::string& name : names_in(folder)) {
    const std::optional<RankFile> file = parse_name(name);
    if (file && file->prefix == wanted_prefix.value_or(file->prefix)) {
      traces[file->prefix].emplace(file->rank, (folder / name).string());
    }
  }
  if (traces.empty()) {
    return std::nullopt;
  }
  if (traces.size() > 1) {
    throw InputError(fmt::format(
        "{}: the folder holds {} Chakra traces; name one by a file of it, such as {} or {}", path,
        traces.size(), traces.begin()->second.begin()->second, traces.rbegin()->second.begin()->second));
  }

  Files files{folder.string(), traces.begin()->first};
  for (const auto& [rank, file] : traces.begin()->second) {
    const auto expected = static_cast<double>(files.of_rank.size());
    if (rank < expected) {
      throw InputError(fmt::format("{} and {} are both rank {}; keep one", files.of_rank.back(), file, rank));
    }
    if (rank > expected) {
      throw InputError(
          fmt::format("{}: the file of rank {} is missing, though {} is there; a replay needs every "
                      "rank's file",
                      path, expected, file));
    }
    files.of_rank.push_back(file);
  }
  return files;
}

ProcessGroups read_group_file(const Files& files) {
  const std::vector<std::string> candidates = group_file_candidates(files);
  if (candidates.empty()) {
    return {};
  }
  if (candidates.size() > 1) {
    throw InputError(
        fmt::format("{}: any of {} could be the group file; keep one", files.folder, join(candidates)));
  }
  const std::string path = (fs::path(files.folder) / candidates.front()).string();
  const Json json = read_json(path);
  ProcessGroups groups;
  try {
    if (!json.is_object()) {
      throw InputError(R"(a group file looks like {"1": [0, 1], "2": [2, 3]})");
    }
    for (auto group = json.begin(); group != json.end(); ++group) {
      groups[group.key()] = read_members(*group, group.key(), static_cast<int>(files.of_rank.size()));
    }
  } catch (const InputError& error) {
    throw InputError(path + ": " + error.what());
  }
  return groups;
}

ProcessGroups pytorch_groups(const std::string& inputs, int ranks) {
  // The inputs are Python's spelling of a list of one string, which holds JSON: ['[{"pg_name": ...}]'].
  constexpr size_t wrapping = 2;
  if (inputs.find(R"("pg_name")") == std::string::npos) {
    return {};
  }
  const Json json =
      parse_json(inputs.substr(wrapping, inputs.size() - 2 * wrapping), "its list of process groups");
  ProcessGroups groups;
  for (const Json& group : json) {
    if (group.contains("pg_name") && group["pg_name"].is_string() && group.contains("ranks")) {
      const auto name = group["pg_name"].get<std::string>();
      groups[name] = read_members(group["ranks"], name, ranks);
    }
  }
  return groups;
}

}  // namespace lockstep::workloads::chakra
