// Follows a shell script to learn which commands it would run, without running any.
//
// Variables, arithmetic, tests, loops and functions are worked out as bash would with no arguments and an
// empty environment. Whatever else a value depends on becomes a gap in it. Where a gap decides a branch, both
// sides are followed, and the variables in which they differ get gaps too.
#pragma once

#include <string>
#include <vector>

#include "analysis/shell/expansion.hpp"
#include "common/errors.hpp"

namespace lockstep::analysis::shell {

struct Command {
  Words words;
  /// "train.sh, line 7"
  std::string place;
};

struct Reading {
  /// In their order. One inside `bash -c` has the words before `bash` in front of its own.
  std::vector<Command> commands;
  Gaps gaps;
  Warnings warnings;
};

/// `environment` holds what is known of the caller's variables. The only other files that are read are those
/// that the script sources from its own folder. Throws InputError with the line.
Reading read_script(const std::string& text, const std::string& path, Variables environment);

}  // namespace lockstep::analysis::shell
