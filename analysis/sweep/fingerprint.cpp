#include "analysis/sweep/fingerprint.hpp"

#include <fmt/format.h>

#include <limits>
#include <nlohmann/json.hpp>

#include "common/input/files.hpp"
#include "common/random.hpp"
#include "topology/imports/formats.hpp"

namespace lockstep::analysis {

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
  for (const std::string& file : files) {
    hash = mix(hash, hash_text(read_bytes(file)));
  }
  return fmt::format("{:016x}", hash);
}

}  // namespace lockstep::analysis
