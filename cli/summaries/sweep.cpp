#include "cli/summaries/sweep.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <vector>

#include "analysis/run.hpp"
#include "cli/console/output.hpp"
#include "common/text.hpp"
#include "common/units.hpp"

namespace lockstep::cli {
namespace {

using analysis::ResultsTable;
using analysis::Sweep;

std::string as_time(double seconds) {
  return pretty(Seconds{seconds});
}

std::string as_size(double bytes) {
  return pretty(Bytes{bytes});
}

std::string as_rate(double bytes_per_s) {
  return pretty(ByteRate{bytes_per_s});
}

std::string as_percent(double share) {
  return fmt::format("{:.1f}%", 100 * share);
}

std::string as_ratio(double ratio) {
  return fmt::format("{:.3f}", ratio);
}

struct Column {
  std::string field;
  std::string title;
  std::string (*format)(double);
};

const std::vector<Column> usual_columns = {
    {"step.time_s", "step", as_time},
    {"step.tokens_per_s", "tokens/s", abbreviated},
    {"step.tflops_per_gpu", "TFLOP/s/GPU", three_figures},
    {"step.mfu", "MFU", as_percent},
    {"sharing.mean_slowdown", "mean slowdown", as_ratio},
    {"sharing.worst_slowdown", "worst slowdown", as_ratio},
    {"sharing.tokens_per_s", "tokens/s", abbreviated},
    {"run.days.mean", "days", three_figures},
    {"run.goodput", "goodput", as_percent},
    {"run.cost_usd", "cost", dollars},
    {"inference.batch", "batch", with_commas},
    {"inference.ttft_s", "first token", as_time},
    {"inference.time_per_token_s", "per token", as_time},
    {"inference.output_tokens_per_s", "tokens/s", three_figures},
    {"inference.cost_per_million_tokens_usd", "per 1M tokens", dollars},
    {"serving.ttft_s.p90", "p90 first token", as_time},
    {"serving.time_per_token_s.p90", "p90 per token", as_time},
    {"serving.output_tokens_per_s", "tokens/s", three_figures},
    {"serving.output_tokens_per_s_per_gpu", "tokens/s/GPU", three_figures},
    {"serving.targets.max_requests_per_s", "highest rate", three_figures},
    {"serving.cost_per_million_tokens_usd", "per 1M tokens", dollars},
    {"collective.time_s", "time", as_time},
    {"collective.busbw_bytes_per_s", "bus bandwidth", as_rate},
    {"memory.peak_bytes", "memory", as_size},
    {"memory.reserved_bytes", "reserved", as_size},
    {"capital.total_usd", "machine", dollars},
};

/// The usual fields and the sweep's own metrics, as far as some point has them.
std::vector<Column> result_columns(const Sweep& sweep, const ResultsTable& results) {
  std::vector<Column> shown = usual_columns;
  for (const std::string& metric : sweep.metrics) {
    if (std::ranges::count(shown, metric, &Column::field) == 0) {
      const bool is_time = (metric + ".").find("_s.") != std::string::npos && !metric.ends_with("_per_s");
      shown.push_back(
          {metric, metric, metric.ends_with("_bytes") ? as_size : (is_time ? as_time : three_figures)});
    }
  }
  std::erase_if(shown, [&](const Column& column) { return results.count_with(column.field) == 0; });
  return shown;
}

/// Places among the varied keys. Objects and lists are wide, so they are left out where the keys before them
/// tell the points apart.
std::vector<size_t> key_columns(const Sweep& sweep) {
  const auto is_wide = [](const std::string& json) { return json.starts_with('{') || json.starts_with('['); };
  std::vector<size_t> shown;
  size_t place = 0;
  for (const analysis::Axis& axis : sweep.axes) {
    const size_t telling = axis.telling_keys();
    for (size_t key = 0; key < axis.keys.size(); ++key, ++place) {
      if (key < telling || std::ranges::none_of(axis.keys[key].values, is_wide)) {
        shown.push_back(place);
      }
    }
  }
  return shown;
}

/// Long remarks stand once, under the table.
class Notes {
 public:
  std::string mark_for(const std::string& note) {
    if (std::ranges::count(notes_, note) == 0) {
      notes_.push_back(note);
    }
    return fmt::format("[{}]", std::ranges::find(notes_, note) - notes_.begin() + 1);
  }

  std::string text() const {
    std::string lines;
    for (size_t index = 0; index < notes_.size(); ++index) {
      lines += fmt::format("  [{}] {}\n", index + 1, notes_[index]);
    }
    return lines.empty() ? "" : "\n" + lines;
  }

 private:
  std::vector<std::string> notes_;
};

std::string remark(const ResultsTable& results, size_t row, const Warnings& shared, Notes& notes) {
  if (const std::string& status = results.status(row); status != analysis::status_ok) {
    const size_t colon = status.find(':');
    return status.substr(0, colon) + " " + notes.mark_for(std::string(trim(status.substr(colon + 1))));
  }
  if (results.field(row, "memory.fits") == "false") {
    return "does not fit";
  }
  std::vector<std::string> marks;
  if (results.field(row, "simulation.approximation") == analysis::approximation_name(true)) {
    marks.push_back(notes.mark_for("approximated to save time; --exact turns that off"));
  }
  for (const std::string& warning : results.warnings(row)) {
    if (std::ranges::count(shared, warning) == 0) {
      marks.push_back(notes.mark_for(warning));
    }
  }
  return join(marks, " ");
}

}  // namespace

std::string sweep_summary(const Sweep& sweep, const ResultsTable& results) {
  constexpr size_t most_rows = 100;
  const std::vector<size_t> keys = key_columns(sweep);
  const std::vector<Column> fields = result_columns(sweep, results);
  const Warnings shared = results.shared_warnings();
  std::vector<std::vector<std::string>> rows(1);
  for (const size_t key : keys) {
    rows.front().push_back(analysis::heading_of(sweep.varied_keys()[key]));
  }
  for (const Column& column : fields) {
    rows.front().push_back(column.title);
  }
  Notes notes;
  for (size_t point = 0; point < std::min(results.size(), most_rows); ++point) {
    std::vector<std::string>& row = rows.emplace_back();
    const std::vector<analysis::Setting> values = sweep.values_at(point);
    for (const size_t key : keys) {
      row.push_back(analysis::label_of(Json::parse(values[key].value)));
    }
    for (const Column& column : fields) {
      const std::string cell = results.field(point, column.field);
      const std::optional<double> number = parse_number(cell);
      row.push_back(number ? column.format(*number) : cell);
    }
    row.push_back(remark(results, point, shared, notes));
  }
  const std::string title = sweep.description.empty() ? "" : analysis::label_of(sweep.description) + "\n\n";
  const std::string rest =
      results.size() > most_rows
          ? fmt::format("  and {} more\n", with_commas(static_cast<double>(results.size() - most_rows)))
          : "";
  return title + columns(rows, std::string(keys.size(), 'l') + std::string(fields.size(), 'r')) + rest +
         notes.text();
}

Warnings sweep_warnings(const Sweep& sweep, const ResultsTable& results) {
  Warnings warnings = results.shared_warnings();
  for (const std::string& metric : sweep.metrics) {
    if (results.count(analysis::status_ok) > 0 && results.count_with(metric) == 0) {
      warnings.push_back(fmt::format("metrics: no result has a field {}; {}", quote(metric),
                                     suggest(metric, results.fields())));
    }
  }
  return warnings;
}

}  // namespace lockstep::cli
