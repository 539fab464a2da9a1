// The ways in which a command fails. Anything else that is thrown is a bug.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

namespace lockstep {

/// Bad input (exit status 2). The message names the place, the value and the fix.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Valid input whose simulation cannot finish, or a result that cannot be written (exit status 1).
class RunError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Runs `read`, and puts `place` before the message of an InputError that it throws.
template <class Read>
void at_place(const std::string& place, Read read) {
  try {
    read();
  } catch (const InputError& error) {
    throw InputError(place + ": " + error.what());
  }
}

/// Things that the user should know but that stop nothing: padding, assumptions, approximations.
using Warnings = std::vector<std::string>;

/// Collects the mistakes in one input, so that the user sees all of them at once.
class Problems {
 public:
  /// `place` is a dotted key, such as "plan.tp".
  void add(const std::string& place, const std::string& message);

  /// Runs `check`, and keeps the message of an InputError that it throws.
  template <class Check>
  void attempt(Check check) {
    try {
      check();
    } catch (const InputError& error) {
      add("", error.what());
    }
  }

  size_t count() const { return messages_.size(); }

  /// Whether a problem was added at this dotted key, or at a key inside it.
  bool under(const std::string& key) const;

  /// Throws an InputError that lists every problem, if there is any. `source` names the file.
  void throw_if_any(const std::string& source = "") const;

 private:
  std::vector<std::string> messages_;
};

}  // namespace lockstep
