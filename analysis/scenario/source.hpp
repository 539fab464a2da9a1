// A scenario as the user wrote it, before presets and defaults. Sweeps and --set edit it by key.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "common/input/json.hpp"

namespace lockstep::analysis {

class ScenarioSource {
 public:
  /// `name` stands for it in messages; paths inside it are relative to `folder`.
  ScenarioSource(const Json& document, std::string name, std::string folder);

  /// Reads a scenario's file, or the scenario inside a saved result.
  static ScenarioSource from_file(const std::string& path);

  /// Sets a dotted key, such as "plan.tp" or "degraded.slow_gpus.0.rank". A key inside a preset starts
  /// from that preset. Null restores the default.
  void set(std::string_view key, const Json& value);

  /// Applies "KEY=VALUE".
  void set(std::string_view assignment);

  /// Whether the user gave this dotted key.
  bool has(std::string_view key) const;

  const Json& document() const { return *document_; }
  const std::string& name() const { return name_; }
  const std::string& folder() const { return folder_; }

 private:
  std::shared_ptr<const Json> document_;
  std::string name_;
  std::string folder_;
};

/// A value from the command line: JSON if it is that, and otherwise a string.
Json parse_value(std::string_view text);

}  // namespace lockstep::analysis
