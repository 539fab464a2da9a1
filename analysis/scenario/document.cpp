#include "analysis/scenario/document.hpp"

#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "common/errors.hpp"
#include "common/input/files.hpp"
#include "common/units.hpp"

namespace lockstep::analysis {
namespace {

constexpr std::string_view standard_input_path = "-";

/// From the stream itself, since /dev/stdin cannot be opened if it is a socket or another user's pipe.
std::string read_standard_input() {
  std::string bytes;
  std::array<char, 1 << 16> buffer{};
  while (const size_t count = std::fread(buffer.data(), 1, buffer.size(), stdin)) {
    bytes.append(buffer.data(), count);
    if (std::ssize(bytes) > limits::file_bytes) {
      throw InputError(fmt::format("standard input is larger than the limit of {}; is it a scenario?",
                                   exact(Bytes{static_cast<double>(limits::file_bytes)})));
    }
  }
  if (std::ferror(stdin) != 0) {
    throw InputError(fmt::format("cannot read standard input: {}", std::strerror(errno)));
  }
  if (bytes.empty()) {
    throw InputError("standard input is empty; pipe a scenario into the command, or name its file");
  }
  return decode_text(bytes);
}

}  // namespace

std::string document_name(const std::string& path) {
  return path == standard_input_path ? "standard input" : path;
}

Json read_document(const std::string& path) {
  if (path != standard_input_path) {
    return read_json(path);
  }
  // The stream can be read only once.
  static const std::string text = read_standard_input();
  return parse_json(text, document_name(path));
}

ScenarioSource scenario_in(const Json& document, const std::string& name) {
  const bool is_result = document.contains("format_version") && document.contains("scenario");
  return {is_result ? document["scenario"] : document, name, std::filesystem::absolute(name).parent_path()};
}

}  // namespace lockstep::analysis
