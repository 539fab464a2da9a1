#include "cli/sweep_summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "cli/output.hpp"
#include "common/text.hpp"
#include "common/units.hpp"

namespace lockstep::cli {
namespace {

std::string as_time(double seconds) {
  return pretty(Seconds{seconds});
}

std::string as_size(double bytes) {
  return pretty(Bytes{bytes});
}

std::string as_percent(double share) {
  return fmt::format("{:.1f}%", 100 * share);
}

struct Headline {
  const char* field;
  const char* title;
  std::string (*format)(double);
};

const std::vector<Headline> headlines = {
    {"step.time_s", "step", as_time},
    {"step.tokens_per_s", "tokens/s", abbreviated},
    {"step.mfu", "MFU", as_percent},
    {"run.days.mean", "days", three_figures},
    {"run.goodput", "goodput", as_percent},
    {"run.cost_usd", "USD", abbreviated},
    {"inference.ttft_s", "first token", as_time},
    {"inference.time_per_token_s", "per token", as_time},
    {"inference.output_tokens_per_s", "tokens/s", with_commas},
    {"memory.peak_bytes", "memory", as_size},
};

std::vector<Headline> headlines_in(const analysis::ResultsTable& results) {
  std::vector<Headline> found;
  for (const Headline& headline : headlines) {
    for (size_t row = 0; row < results.size(); ++row) {
      if (!results.field(row, headline.field).empty()) {
        found.push_back(headline);
        break;
      }
    }
  }
  return found;
}

std::string remark(const analysis::ResultsTable& results, size_t row) {
  if (results.status(row) != analysis::status_ok) {
    return results.status(row);
  }
  return results.field(row, "memory.fits") == "false" ? "does not fit in memory" : "";
}

}  // namespace

std::string sweep_summary(const analysis::Sweep& sweep, const analysis::ResultsTable& results) {
  constexpr size_t most_rows = 50;
  const std::vector<Headline> shown = headlines_in(results);
  std::vector<std::vector<std::string>> rows = {sweep.varied_keys()};
  const std::string alignment = std::string(rows.front().size(), 'l') + std::string(shown.size(), 'r');
  for (const Headline& headline : shown) {
    rows.front().emplace_back(headline.title);
  }
  for (size_t row = 0; row < std::min(results.size(), most_rows); ++row) {
    rows.push_back(results.values(row));
    for (const Headline& headline : shown) {
      const std::optional<double> number = parse_number(results.field(row, headline.field));
      rows.back().push_back(number ? headline.format(*number) : "");
    }
    rows.back().push_back(remark(results, row));
  }
  const std::string title = sweep.description.empty() ? "" : sweep.description + "\n\n";
  const std::string rest =
      results.size() > most_rows ? fmt::format("  and {} more\n", results.size() - most_rows) : "";
  return title + columns(rows, alignment) + rest;
}

}  // namespace lockstep::cli
