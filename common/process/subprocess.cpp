#include "common/process/subprocess.hpp"

#include <fcntl.h>
#include <glib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>

#include "common/text.hpp"

namespace lockstep {

namespace {

/// As `exec` takes them.
std::vector<char*> words_of(std::vector<std::string>& arguments) {
  std::vector<char*> words(arguments.size() + 1);
  std::ranges::transform(arguments, words.begin(), [](std::string& word) { return word.data(); });
  return words;
}

int shell_status(int wait_status) {
  constexpr int signal_base = 128;
  return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : signal_base + WTERMSIG(wait_status);
}

/// It never takes the place of a standard stream that the user has closed, since a child would replace it.
int memory_file() {
  const int lowest = memfd_create("lockstep", MFD_CLOEXEC);
  const int descriptor = fcntl(lowest, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(lowest);
  return descriptor;
}

/// `prepare` runs in the child, with `data`, before the program starts.
std::optional<ProgramOutput> spawn(std::vector<std::string>& arguments, char** variables,
                                   GSpawnChildSetupFunc prepare, void* data) {
  g_autofree char* out = nullptr;
  g_autofree char* err = nullptr;
  int status = 0;
  if (!g_spawn_sync(nullptr, words_of(arguments).data(), variables, G_SPAWN_SEARCH_PATH, prepare, data, &out,
                    &err, &status, nullptr)) {
    return std::nullopt;
  }
  return ProgramOutput{shell_status(status), out, err};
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

std::optional<ProgramOutput> follow_program(std::vector<std::string> arguments,
                                            const std::function<void(std::string_view)>& hear) {
  // Errors go to a file, where they cannot fill a pipe that nobody reads.
  const int err = memory_file();
  const auto flags = static_cast<GSpawnFlags>(G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD);
  GPid child = 0;
  int out = -1;
  std::optional<ProgramOutput> output;
  if (g_spawn_async_with_pipes_and_fds(nullptr, words_of(arguments).data(), nullptr, flags, nullptr, nullptr,
                                       -1, -1, err, nullptr, nullptr, 0, &child, nullptr, &out, nullptr,
                                       nullptr)) {
    g_autoptr(GIOChannel) lines = g_io_channel_unix_new(out);
    g_autoptr(GString) line = g_string_new("");
    g_io_channel_set_encoding(lines, nullptr, nullptr);
    while (g_io_channel_read_line_string(lines, line, nullptr, nullptr) == G_IO_STATUS_NORMAL) {
      hear(trim({line->str, line->len}));
    }
    close(out);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    output = {shell_status(status), "", std::string(lseek(err, 0, SEEK_END), '\0')};
    output->err.resize(std::max<ssize_t>(0, pread(err, output->err.data(), output->err.size(), 0)));
  }
  close(err);
  return output;
}

std::optional<ProgramOutput> run_filter(std::vector<std::string> arguments, std::string_view input) {
  const auto prepare = [](void* descriptor) {
    constexpr rlimit memory = {1 << 30, 1 << 30};
    setrlimit(RLIMIT_DATA, &memory);
    dup2(*static_cast<int*>(descriptor), STDIN_FILENO);
  };
  int descriptor = memory_file();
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
