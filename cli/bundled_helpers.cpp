#include "cli/bundled_helpers.hpp"

#include <cstdlib>
#include <filesystem>
#include <string>

namespace lockstep::cli {

void use_bundled_helpers() {
  std::error_code absent;
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", absent);
  const std::filesystem::path helpers = program.parent_path().parent_path() / "libexec/lockstep";
  if (!absent && std::filesystem::is_directory(helpers, absent)) {
    const char* path = std::getenv("PATH");
    setenv("PATH", (helpers.string() + ":" + (path != nullptr ? path : "/usr/bin:/bin")).c_str(), 1);
  }
}

}  // namespace lockstep::cli
