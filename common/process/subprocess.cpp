#include "common/process/subprocess.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>

#include "common/text.hpp"

namespace lockstep {
namespace {

/// A file in memory. Unlike a pipe it never fills, so nobody has to read while the program runs.
class Capture {
 public:
  Capture() : file_(memfd_create("output", MFD_CLOEXEC)) {}
  ~Capture() { close(file_); }
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;

  int file() const { return file_; }

  std::string text() const {
    std::string bytes(lseek(file_, 0, SEEK_END), '\0');
    return pread(file_, bytes.data(), bytes.size(), 0) < 0 ? "" : bytes;
  }

 private:
  int file_;
};

}  // namespace

std::optional<ProgramOutput> run_program(const std::vector<std::string>& arguments) {
  std::vector<std::string> copies = arguments;
  std::vector<char*> pointers;
  for (std::string& argument : copies) {
    pointers.push_back(argument.data());
  }
  pointers.push_back(nullptr);

  const Capture out;
  const Capture err;
  if (out.file() < 0 || err.file() < 0) {
    return std::nullopt;
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, out.file(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, err.file(), STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, pointers.front(), &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    return std::nullopt;
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  constexpr int signal_base = 128;
  return ProgramOutput{WIFEXITED(status) ? WEXITSTATUS(status) : signal_base + WTERMSIG(status), out.text(),
                       err.text()};
}

std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("/._-").find(letter) != std::string_view::npos;
  };
  const bool needs_quotes = text.empty() || !std::ranges::all_of(text, is_plain);
  return needs_quotes ? "'" + join(split(text, '\''), R"('\'')") + "'" : text;
}

}  // namespace lockstep
