#include "support/files.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <stdexcept>

#include "common/input/files.hpp"

namespace lockstep::test {

namespace fs = std::filesystem;

ScratchFolder::ScratchFolder() {
  std::string pattern = fs::temp_directory_path() / "lockstep-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) {
    throw std::runtime_error("cannot create " + pattern);
  }
  path_ = pattern;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string ScratchFolder::write(const std::string& name, const std::string& bytes) const {
  const fs::path file = path_ / name;
  fs::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << bytes;
  return file;
}

std::string project_file(const std::string& name) {
  return fs::path(LOCKSTEP_SOURCE_DIR) / name;
}

std::string sample_file(const std::string& name) {
  const char* chosen = std::getenv("LOCKSTEP_SAMPLES");
  const fs::path folder = chosen != nullptr ? chosen : project_file("../shared/samples");
  if (!fs::exists(folder)) {
    // Catch2 2 cannot skip a test, so the whole program is skipped: see SKIP_RETURN_CODE in CMakeLists.txt.
    constexpr int skipped = 77;
    std::cerr << "skipped: there are no samples in " << folder << "; LOCKSTEP_SAMPLES names their folder\n";
    std::exit(skipped);
  }
  return folder / name;
}

Outcome run_built(const std::string& program, const std::vector<std::string>& arguments) {
  const ScratchFolder folder;
  const std::string out = folder.write("out", "");
  const std::string err = folder.write("err", "");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out.c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err.c_str(), O_WRONLY, 0);

  std::vector<std::string> words = {LOCKSTEP_BINARY_DIR "/" + program};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> argv;
  for (std::string& word : words) {
    argv.push_back(word.data());
  }
  argv.push_back(nullptr);

  pid_t child = 0;
  const int failure = posix_spawn(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  if (failure != 0 || waitpid(child, &status, 0) != child) {
    throw std::runtime_error("cannot run " + words[0]);
  }
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read_bytes(out), read_bytes(err)};
}

Outcome run_lockstep(const std::vector<std::string>& arguments) {
  return run_built("lockstep", arguments);
}

}  // namespace lockstep::test
