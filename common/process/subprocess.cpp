#include "common/process/subprocess.hpp"

#include <glib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>

#include "common/text.hpp"

namespace lockstep {

std::optional<ProgramOutput> run_program(const std::vector<std::string>& arguments) {
  return run_program_without("", arguments);
}

std::optional<ProgramOutput> run_program_without(std::string_view prefix,
                                                 std::vector<std::string> arguments) {
  std::vector<char*> words(arguments.size() + 1);
  std::ranges::transform(arguments, words.begin(), [](std::string& word) { return word.data(); });
  std::vector<char*> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (prefix.empty() || !std::string_view(*variable).starts_with(prefix)) {
      variables.push_back(*variable);
    }
  }
  variables.push_back(nullptr);

  g_autofree char* out = nullptr;
  g_autofree char* err = nullptr;
  int status = 0;
  if (!g_spawn_sync(nullptr, words.data(), variables.data(), G_SPAWN_SEARCH_PATH, nullptr, nullptr, &out,
                    &err, &status, nullptr)) {
    return std::nullopt;
  }
  constexpr int signal_base = 128;
  return ProgramOutput{WIFEXITED(status) ? WEXITSTATUS(status) : signal_base + WTERMSIG(status), out, err};
}

std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("/._-").find(letter) != std::string_view::npos;
  };
  const bool needs_quotes = text.empty() || !std::ranges::all_of(text, is_plain);
  return needs_quotes ? "'" + join(split(text, '\''), R"('\'')") + "'" : text;
}

}  // namespace lockstep
