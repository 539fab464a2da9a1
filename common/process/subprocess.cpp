#include "common/process/subprocess.hpp"

#include <glib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>

#include "common/text.hpp"

namespace lockstep {

namespace {

/// `prepare` runs in the child, with `data`, before the program starts.
std::optional<ProgramOutput> spawn(std::vector<std::string>& arguments, char** variables,
                                   GSpawnChildSetupFunc prepare, void* data) {
  std::vector<char*> words(arguments.size() + 1);
  std::ranges::transform(arguments, words.begin(), [](std::string& word) { return word.data(); });
  g_autofree char* out = nullptr;
  g_autofree char* err = nullptr;
  int status = 0;
  if (!g_spawn_sync(nullptr, words.data(), variables, G_SPAWN_SEARCH_PATH, prepare, data, &out, &err, &status,
                    nullptr)) {
    return std::nullopt;
  }
  constexpr int signal_base = 128;
  return ProgramOutput{WIFEXITED(status) ? WEXITSTATUS(status) : signal_base + WTERMSIG(status), out, err};
}

}  // namespace

std::optional<ProgramOutput> run_program(const std::vector<std::string>& arguments) {
  return run_program_without("", arguments);
}

std::optional<ProgramOutput> run_program_without(std::string_view prefix,
                                                 std::vector<std::string> arguments) {
  std::vector<char*> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (prefix.empty() || !std::string_view(*variable).starts_with(prefix)) {
      variables.push_back(*variable);
    }
  }
  variables.push_back(nullptr);
  return spawn(arguments, variables.data(), nullptr, nullptr);
}

std::optional<ProgramOutput> run_filter(std::vector<std::string> arguments, std::string_view input) {
  const auto prepare = [](void* descriptor) {
    constexpr rlimit memory = {1 << 30, 1 << 30};
    setrlimit(RLIMIT_DATA, &memory);
    dup2(*static_cast<int*>(descriptor), STDIN_FILENO);
  };
  int descriptor = memfd_create("input", MFD_CLOEXEC);
  const bool is_ready = pwrite(descriptor, input.data(), input.size(), 0) == std::ssize(input);
  std::optional<ProgramOutput> output =
      is_ready ? spawn(arguments, environ, prepare, &descriptor) : std::nullopt;
  close(descriptor);
  return output;
}

std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("/._-").find(letter) != std::string_view::npos;
  };
  const bool needs_quotes = text.empty() || !std::ranges::all_of(text, is_plain);
  return needs_quotes ? "'" + join(split(text, '\''), R"('\'')") + "'" : text;
}

}  // namespace lockstep
