// Files and processes for tests: scratch folders, the project's own files, and the built program.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "common/process/subprocess.hpp"

namespace lockstep::test {

/// An empty folder that is removed with its contents when the test ends.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }
  /// Writes `bytes` to `name` inside the folder, and returns the file's path.
  std::string write(const std::string& name, const std::string& bytes) const;

 private:
  std::filesystem::path path_;
};

/// A file of the project, such as "examples/llama3-405b-16k.json".
std::string project_file(const std::string& name);

/// One of other people's sample files, which are not distributed with the project. Tag a test that reads
/// one "[.samples]": ctest runs those apart, and reports them as skipped where the samples are absent.
std::string sample_file(const std::string& name);

using Outcome = ProgramOutput;

/// A file of this build, by its path inside the build folder.
std::string built_file(const std::string& name);

/// Runs a program of this build.
Outcome run_built(const std::string& program, const std::vector<std::string>& arguments);

/// Runs the built `lockstep` program.
Outcome run_lockstep(const std::vector<std::string>& arguments);

}  // namespace lockstep::test
