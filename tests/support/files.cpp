#include "support/files.hpp"

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <stdexcept>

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

std::string built_file(const std::string& name) {
  return fs::path(LOCKSTEP_BINARY_DIR) / name;
}

Outcome run_built(const std::string& program, const std::vector<std::string>& arguments) {
  std::vector<std::string> words = {built_file(program)};
  words.insert(words.end(), arguments.begin(), arguments.end());
  const std::optional<Outcome> outcome = run_program(words);
  if (!outcome) {
    throw std::runtime_error("cannot run " + words[0]);
  }
  return *outcome;
}

Outcome run_lockstep(const std::vector<std::string>& arguments) {
  return run_built("lockstep", arguments);
}

}  // namespace lockstep::test
