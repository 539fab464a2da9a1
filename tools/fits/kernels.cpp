// Fits the constants of platforms/kernel_constants.hpp to timings of single kernels.
//
// Usage: fit_kernels GPU=TABLE.csv...
//
// GPU is a preset's name. A table of matrix multiplies has the columns dtype, m, n, k and time_us. One of
// causal attention's forward pass has batch, seq, heads, kv_heads, head_dim and time_us.
#include <fmt/core.h>

#include <deque>
#include <span>

#include "analysis/validation/row_reader.hpp"
#include "common/input/files.hpp"
#include "common/input/presets.hpp"
#include "common/text.hpp"
#include "platforms/kernel_time.hpp"
#include "platforms/software.hpp"
#include "tools/fits/constant_fit.hpp"

namespace lockstep::fits {
namespace {

using enum Field::Kind;

/// The starts are guesses.
std::vector<Field> fields_of(platforms::KernelConstants& constants) {
  return {
      {"square_tile_efficiency", &constants.square_tile_efficiency, 0.8, Efficiency},
      {"thin_tile_efficiency", &constants.thin_tile_efficiency, 0.5, Efficiency},
      {"tile_setup_steps", &constants.tile_setup_steps, 128, Count},
      {"last_wave_loss", &constants.last_wave_loss, 0.5, Share},
      {"block_setup_keys", &constants.block_setup_keys, 256, Count},
      {"softmax_width", &constants.softmax_width, 64, Count},
      {"attention_tail", &constants.attention_tail, 0.5, Share},
  };
}

/// The library that one table was timed with has efficiencies of its own, which are fitted along the way.
struct Library {
  platforms::Gpu gpu;
  platforms::Tuning tuning;
};

struct Timings {
  std::deque<Library> libraries;
  std::vector<std::pair<const Library*, Kernel>> kernels;
  std::vector<double> times;
};

Kernel kernel_of(const analysis::RowReader& cells) {
  if (cells.has("seq")) {
    return Attention{cells.whole("batch"),   cells.whole("heads"), cells.whole("kv_heads"),
                     cells.whole("seq"),     cells.whole("seq"),   cells.whole("head_dim"),
                     cells.whole("head_dim")};
  }
  const Precision precision = cells.text("dtype").starts_with("fp8") ? Precision::Fp8 : Precision::Bf16;
  return Matmul{cells.whole("m"), cells.whole("n"), cells.whole("k"), 1, precision, precision};
}

void read_timings(const std::string& argument, Timings& timings, std::vector<Field>& fields) {
  const std::vector<std::string> words = split(argument, '=');
  if (words.size() != 2) {
    throw InputError(fmt::format("{} is not of the form GPU=TABLE.csv", quote(argument)));
  }
  Library& library = timings.libraries.emplace_back(
      Library{read_preset<platforms::Gpu>(platforms::resources(), "gpu", words[0])});
  const Table table(read_text(words[1]), words[1], {"time_us"});
  for (const Table::Row& row : table.rows()) {
    const analysis::RowReader cells(table, row);
    timings.kernels.emplace_back(&library, kernel_of(cells));
    timings.times.push_back(cells.positive("time_us") * microsecond.value);
  }
  platforms::Tuning& tuning = library.tuning;
  fields.insert(fields.end(),
                {{"  matmul_efficiency", &tuning.matmul_efficiency, 0.9, Efficiency, true},
                 {"  fp8_efficiency", &tuning.fp8_efficiency, 0.9, Efficiency, true},
                 {"  attention_efficiency", &tuning.attention_efficiency, 0.8, Efficiency, true},
                 {"  streaming_efficiency", &tuning.streaming_efficiency, 0.85, Efficiency, true},
                 {"  kernel_overhead", &tuning.kernel_overhead.value, 4e-6, Time, true}});
}

bool header_agrees(std::span<char*> arguments) {
  if (arguments.empty()) {
    throw InputError("usage: fit_kernels GPU=TABLE.csv...");
  }
  platforms::KernelConstants constants = platforms::fitted_kernel_constants;
  std::vector<Field> fields = fields_of(constants);
  Timings timings;
  for (const char* argument : arguments) {
    read_timings(argument, timings, fields);
  }
  return agrees_with_fit(fields, timings.times, [&](size_t row) {
    const auto& [library, kernel] = timings.kernels[row];
    return kernel_time(kernel, library->gpu, library->tuning, constants).value;
  });
}

}  // namespace
}  // namespace lockstep::fits

int main(int count, char** arguments) {
  try {
    return lockstep::fits::header_agrees({arguments + 1, arguments + count}) ? 0 : 1;
  } catch (const lockstep::InputError& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
  }
}
