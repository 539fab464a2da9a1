// The checked JSON reader. Headers see only the declaration of Json; sources that look inside a value
// include <nlohmann/json.hpp> themselves.
#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "common/limits.hpp"

namespace lockstep {

using Json = nlohmann::ordered_json;

/// Accepts comments and trailing commas. Refuses bad syntax, duplicate keys and nesting or values beyond the
/// limits with an InputError that gives `source` and the line.
Json parse_json(std::string_view text, const std::string& source,
                std::int64_t most_values = limits::json_values);

Json read_json(const std::string& path, std::int64_t limit = limits::file_bytes);

/// Indented text with a final newline. A NaN or an infinity in `value` is a bug, and throws.
std::string json_text(const Json& value);

/// A value as a message shows it: on one line, and shortened.
std::string brief(const Json& value);

}  // namespace lockstep
