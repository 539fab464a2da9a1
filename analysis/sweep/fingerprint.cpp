#include "analysis/sweep/fingerprint.hpp"

#include <fmt/format.h>

#include <limits>
#include <nlohmann/json.hpp>

#include "common/input/files.hpp"
#include "common/random.hpp"

namespace lockstep::analysis {

std::uint64_t program_fingerprint() {
  static const std::uint64_t hash = hash_text(read_bytes("/proc/self/exe", std::numeric_limits<int>::max()));
  return hash;
}

std::string fingerprint(const Scenario& scenario) {
  const Json resolved = to_json(scenario);
  std::uint64_t hash = mix(program_fingerprint(), hash_text(json_text(resolved)));
  // Resolving copies every other file's contents into the scenario.
  for (const char* key : {"/cluster/fabric/file", "/failures/trace"}) {
    const Json::json_pointer pointer(key);
    if (resolved.contains(pointer) && resolved[pointer].is_string()) {
      hash = mix(hash, hash_text(read_bytes(resolved[pointer].get<std::string>())));
    }
  }
  return fmt::format("{:016x}", hash);
}

}  // namespace lockstep::analysis
