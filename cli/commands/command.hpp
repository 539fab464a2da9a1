// What a command is made of. Each has a file that declares its arguments and returns its action, and a
// line in the table in cli/command_line.cpp. CLI11 stays behind Arguments, because it is slow to compile.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace lockstep::cli {

/// Declares a command's arguments. A name without dashes is positional. The variables must outlive the
/// action, so keep them in a shared_ptr that it captures.
class Arguments {
 public:
  explicit Arguments(CLI::App& app) : app_(app) {}

  void required(const std::string& name, std::string& value, const std::string& help);
  void required(const std::string& name, std::vector<std::string>& values, const std::string& help);
  /// `value` holds the default.
  void optional(const std::string& name, std::string& value, const std::string& help);
  void optional(const std::string& name, int& value, const std::string& help);
  /// An option that may be given many times, with one value each time.
  void repeated(const std::string& name, std::vector<std::string>& values, const std::string& help);
  void flag(const std::string& name, bool& value, const std::string& help);
  /// Shown at the end of --help.
  void example(const std::string& text);

 private:
  CLI::App& app_;
};

/// Reports failure by throwing InputError or RunError.
using Action = std::function<void()>;

}  // namespace lockstep::cli
