#include "analysis/plots/draw.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "common/errors.hpp"
#include "common/input/files.hpp"
#include "common/process/interruption.hpp"
#include "common/process/subprocess.hpp"
#include "common/resources.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {
namespace {

/// The exit statuses of python/lockstep/plots/__main__.py.
constexpr int bad_input = 2;
constexpr int lacks_packages = 3;

/// A private temporary folder, removed at the end of its scope.
class TemporaryFolder {
 public:
  TemporaryFolder() {
    const char* parent = std::getenv("TMPDIR");
    path_ = fmt::format("{}/lockstep-plots-XXXXXX", parent != nullptr && *parent != 0 ? parent : "/tmp");
    if (mkdtemp(path_.data()) == nullptr) {
      throw RunError(
          fmt::format("cannot create {}: {}; set TMPDIR to a writable folder", path_, std::strerror(errno)));
    }
  }

  ~TemporaryFolder() {
    std::error_code error;
    std::filesystem::remove_all(path_, error);
  }

  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

/// Makes `folder` a Python program that draws. It holds the part of the package that is built in, which hides
/// any other release that is installed.
void unpack_scripts(const std::string& folder) {
  prepare_folder(folder + "/lockstep/plots");
  write_file(folder + "/__main__.py",
             "import runpy\nrunpy.run_module('lockstep.plots', run_name='__main__')\n");
  write_file(folder + "/lockstep/__init__.py", "");
  constexpr std::string_view prefix = "../python/";
  for (const Resource& resource : resources()) {
    if (resource.path.starts_with(prefix)) {
      write_file(fmt::format("{}/{}", folder, resource.path.substr(prefix.size())), resource.text);
    }
  }
}

std::vector<std::string> pythons() {
  if (const char* chosen = std::getenv("LOCKSTEP_PYTHON"); chosen != nullptr && *chosen != 0) {
    return {chosen};
  }
  // pyenv, conda or a virtual environment often hides the system's Python, which has Debian's packages.
  std::vector<std::string> found;
  const char* path = std::getenv("PATH");
  for (const std::string& folder : split(path != nullptr ? path : "", ':')) {
    if (!folder.empty()) {
      found.push_back(folder + "/python3");
    }
  }
  found.emplace_back("/usr/bin/python3");
  return found;
}

}  // namespace

Json draw_folder(const std::string& folder, const std::vector<std::string>& metrics,
                 const Progress& progress) {
  const InterruptionWatch interruption;
  const TemporaryFolder scripts;
  unpack_scripts(scripts.path());
  std::vector<std::string> command = {"python3", "-B", scripts.path(), "--json", "--progress"};
  for (const std::string& metric : metrics) {
    command.push_back("--metric=" + metric);
  }
  command.insert(command.end(), {"--", folder});

  for (const std::string& python : pythons()) {
    command.front() = python;
    std::string written;
    const std::optional<ProgramOutput> output = follow_program(command, [&](std::string_view line) {
      const std::optional<double> done = parse_number(line);
      if (!done) {
        written += line;
      } else if (progress) {
        progress(*done);
      }
    });
    interruption.check();
    constexpr int shell_found_no_program = 127;
    if (!output || output->status == lacks_packages || output->status == shell_found_no_program) {
      continue;
    }
    if (output->status == bad_input) {
      throw InputError(std::string(trim(output->err)));
    }
    if (output->status != 0) {
      throw RunError(fmt::format("plotting with {} failed: {}", python, trim(output->err)));
    }
    return parse_json(written, python);
  }
  throw RunError(
      "found no python3 with matplotlib, pandas and Jinja2; install them (on Debian: sudo apt install "
      "python3-matplotlib python3-pandas python3-jinja2), or set LOCKSTEP_PYTHON to a Python that has them");
}

}  // namespace lockstep::analysis
