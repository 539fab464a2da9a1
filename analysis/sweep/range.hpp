// Ranges of values: "1..8", "0..1:0.25", "1024..32768:x2", "100Gb/s..800Gb/s:x2".
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::analysis {

/// The values that a range stands for, as text; nothing if `text` is no range. Throws InputError for a
/// range that never ends, mixes units or has too many values.
std::optional<std::vector<std::string>> expand_range(std::string_view text);

}  // namespace lockstep::analysis
