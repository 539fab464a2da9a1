// Changes each key of the schema in turn, and records what Lockstep makes of it.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "analysis/scenario/source.hpp"
#include "analysis/scenarios.hpp"

namespace lockstep::test {

struct KeyRules {
  /// The values to try, as --set takes them, for keys whose type does not suggest any that would do.
  std::map<std::string, std::vector<std::string>> values;
  /// Settings to apply before a key is changed, so that it is allowed, or so that what it limits binds.
  std::map<std::string, Settings> preparations;
  /// Keys that are left alone, with all the keys inside them.
  std::set<std::string> exempt;
};

struct KeyFindings {
  /// Changes that gave the same result, with no warning that names the key.
  std::vector<std::string> ignored;
  /// Warnings that a key has no effect, where changing it did change the result.
  std::vector<std::string> untrue;
  std::set<std::string> tried;
  /// Keys for which some change was not refused.
  std::set<std::string> accepted;
};

/// Adds to `findings`. An object that `base` lacks is added before the keys inside it are changed.
void change_every_key(const analysis::ScenarioSource& base, const KeyRules& rules, KeyFindings& findings);

}  // namespace lockstep::test
