// Files and processes for tests: scratch folders, the project's own files, and the built program.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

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

/// Other people's sample files are not distributed with the project. A test that reads one passes
/// with a warning where it is absent.
std::optional<std::filesystem::path> sample_file(const std::string& name);

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
};

/// Runs the built `lockstep` program.
Outcome run_lockstep(const std::vector<std::string>& arguments);

}  // namespace lockstep::test
