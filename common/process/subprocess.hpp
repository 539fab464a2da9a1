// Runs other programs (Python, Slurm's commands). No shell is involved, so arguments stay text.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

struct ProgramOutput {
  /// As a shell gives it: 128 plus the number of a signal that ended the program.
  int status = 0;
  std::string out;
  std::string err;
};

/// Runs the program that the first argument names, from PATH, and waits. Nothing if it cannot be started.
std::optional<ProgramOutput> run_program(const std::vector<std::string>& arguments);

/// The same, but the program does not see the environment variables whose names start with `prefix`.
std::optional<ProgramOutput> run_program_without(std::string_view prefix, std::vector<std::string> arguments);

/// The same as `run_program`, but `hear` gets each line of standard output as it comes, in place of `out`.
std::optional<ProgramOutput> follow_program(std::vector<std::string> arguments,
                                            const std::function<void(std::string_view)>& hear);

/// Runs a program that reads `input`. It gets a gigabyte of memory, since a parser can be made to want any
/// amount.
std::optional<ProgramOutput> run_filter(std::vector<std::string> arguments, std::string_view input);

/// `text` as one word of a shell's command, for a script or for a person to paste. It is quoted only if need
/// be.
std::string shell_word(const std::string& text);

}  // namespace lockstep
