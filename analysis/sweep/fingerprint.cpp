#include "analysis/sweep/fingerprint.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <limits>
#include <nlohmann/json.hpp>

#include "common/input/files.hpp"
#include "common/random.hpp"
#include "topology/imports/formats.hpp"

namespace lockstep::analysis {
namespace {

/// A trace may have gigabytes, so its files are known by their sizes and times.
std::uint64_t stamp_of(const std::filesystem::path& path) {
  std::error_code unreadable;
  std::uint64_t stamp = mix(std::filesystem::file_size(path, unreadable),
                            std::filesystem::last_write_time(path, unreadable).time_since_epoch().count());
  for (const std::filesystem::directory_entry& entry :
       std::filesystem::directory_iterator(path, unreadable)) {
    stamp += entry.is_regular_file(unreadable) ? stamp_of(entry.path()) : 0;
  }
  return stamp;
}

}  // namespace

std::uint64_t program_fingerprint() {
  static const std::uint64_t hash = hash_text(read_bytes("/proc/self/exe", std::numeric_limits<int>::max()));
  return hash;
}

std::string fingerprint(const Scenario& scenario) {
  const Json resolved = to_json(scenario);
  std::uint64_t hash = mix(program_fingerprint(), hash_text(json_text(resolved)));
  // Resolving copies every other file's contents into the scenario.
  const std::optional<std::string>& fabric = scenario.cluster.fabric.file;
  std::vector<std::string> files = fabric ? topology::files_of_fabric(*fabric) : std::vector<std::string>{};
  if (const Json::json_pointer trace("/failures/trace");
      resolved.contains(trace) && resolved[trace].is_string()) {
    files.push_back(resolved[trace]);
  }
  if (const auto& inference = scenario.inference; inference && inference->load && inference->load->trace) {
    files.push_back(*inference->load->trace);
  }
  for (const std::string& file : files) {
    hash = mix(hash, hash_text(read_bytes(file)));
  }
  for (const JobSpec& job : scenario.jobs.value_or(std::vector<JobSpec>{})) {
    hash = job.trace ? mix(hash, stamp_of(*job.trace)) : hash;
  }
  return fmt::format("{:016x}", hash);
}

}  // namespace lockstep::analysis
