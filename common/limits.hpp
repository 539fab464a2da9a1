// The largest inputs that are accepted. They lie well above real use, and exist so that a slip of the
// keyboard gets an immediate refusal instead of exhausting the machine.
#pragma once

#include <cstdint>

namespace lockstep::limits {

constexpr int gpus = 1 << 21;
/// Of a scenario, preset, table, log or fabric file.
constexpr std::int64_t file_bytes = std::int64_t{64} << 20;
/// Of a launch script, of a framework's TOML or JSON, and of any YAML.
constexpr std::int64_t settings_bytes = std::int64_t{1} << 20;
/// Of one file of a trace, after decompression.
constexpr std::int64_t trace_file_bytes = std::int64_t{256} << 20;
/// A text file may have one line for so many bytes of its limit.
constexpr std::int64_t bytes_per_line = 8;
/// Of one JSON document. A trace may have more, up to one for so many of its bytes.
constexpr std::int64_t json_values = 8'000'000;
constexpr std::int64_t trace_bytes_per_value = 5;
constexpr std::int64_t table_cells = 16'000'000;
/// Of JSON values, of presets that start from presets, and of blocks that call blocks.
constexpr int nesting = 64;
/// Operations in all of a trace's distinct programs, with every block expanded.
constexpr std::int64_t trace_operations = 100'000'000;
constexpr int trials = 1'000'000;
constexpr int sweep_points = 100'000;

}  // namespace lockstep::limits
