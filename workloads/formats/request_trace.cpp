#include "workloads/formats/request_trace.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <span>

#include "common/input/dates.hpp"
#include "common/input/json.hpp"
#include "common/input/table.hpp"
#include "common/random.hpp"
#include "common/text.hpp"

namespace lockstep::workloads {
namespace {

/// Each of Mooncake's hash_ids stands for so many tokens.
constexpr int mooncake_segment = 512;
/// It has room for the hash_ids of the longest prompt.
constexpr std::int64_t longest_line = 1 << 20;
constexpr Seconds millisecond{1e-3};
/// A longer trace almost surely has its times in another unit.
constexpr Seconds longest_trace = 366 * day;

constexpr std::array time_headings = {"time_s", "time_ms", "timestamp", "time", "arrival", "arrived_at"};
constexpr std::array input_headings = {"input_tokens", "contexttokens", "context_tokens",
                                       "input_length", "prompt_tokens", "input"};
constexpr std::array output_headings = {"output_tokens", "generatedtokens",   "generated_tokens",
                                        "output_length", "completion_tokens", "output"};

int token_count(std::optional<double> number, std::string_view name) {
  if (!number || *number < 1 || *number > longest_sequence || *number != std::floor(*number)) {
    throw InputError(fmt::format(
        "{} is {}; give a whole number of tokens from 1 to {}, or delete the request", name,
        number ? fmt::format("{}", *number) : "missing or no number", with_commas(longest_sequence)));
  }
  return static_cast<int>(*number);
}

SentRequest mooncake_request(const Json& line) {
  const auto number = [&](const char* key) {
    return line.contains(key) && line[key].is_number() ? std::optional(line[key].get<double>())
                                                       : std::nullopt;
  };
  if (!number("timestamp")) {
    throw InputError("timestamp is missing or no number; give the request's time in milliseconds");
  }
  SentRequest request{{token_count(number("input_length"), "input_length"),
                       token_count(number("output_length"), "output_length")},
                      *number("timestamp") * millisecond};
  const Json ids = line.value("hash_ids", Json::array());
  if (!ids.is_array() ||
      !std::all_of(ids.begin(), ids.end(), [](const Json& id) { return id.is_number_integer(); })) {
    throw InputError("hash_ids is no list of whole numbers; correct it, or remove it");
  }
  std::uint64_t prefix = 0;
  for (size_t index = 0; index < std::min<size_t>(ids.size(), request.input_tokens / mooncake_segment);
       ++index) {
    prefix = mix(prefix, ids[index].get<std::uint64_t>());
    request.segments.push_back(prefix);
  }
  return request;
}

std::vector<SentRequest> read_mooncake(std::string_view text, const std::string& source) {
  std::vector<SentRequest> requests;
  for (int number = 1; !text.empty() && std::ssize(requests) <= most_requests; ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    if (trim(line).empty()) {
      continue;
    }
    const std::string place = fmt::format("{}, line {}", source, number);
    const Json object = std::ssize(line) <= longest_line ? Json::parse(line, nullptr, false) : Json();
    if (!object.is_object()) {
      throw InputError(
          fmt::format("{}: {} is no whole JSON object; give each request on one line", place, quote(line)));
    }
    at_place(place, [&] { requests.push_back(mooncake_request(object)); });
  }
  return requests;
}

/// The first of `headings` that is a cell near the top of the table, or else the usual one.
std::string heading_in(std::string_view text, std::span<const char* const> headings) {
  constexpr size_t top = 4096;
  std::string head(text.substr(0, top));
  std::ranges::replace_if(
      head, [](char letter) { return std::string_view(";\t\n\"").find(letter) != std::string::npos; }, ',');
  std::vector<std::string> cells = split(lower_case(head), ',');
  for (std::string& cell : cells) {
    cell = join(words_of(cell), "_");
  }
  const auto found = std::ranges::find_first_of(headings, cells, same_name);
  return found != headings.end() ? *found : headings.front();
}

std::vector<SentRequest> read_request_table(std::string_view text, const std::string& source) {
  const std::string time = heading_in(text, time_headings);
  const std::string input = heading_in(text, input_headings);
  const std::string output = heading_in(text, output_headings);
  const Table table(text, source, {time, input, output});
  const bool has_dates = !table.rows().empty() && looks_like_date(table.text(table.rows().front(), time));
  std::vector<SentRequest> requests;
  for (const Table::Row& row : table.rows()) {
    const std::string cell = table.text(row, time);
    const bool is_bare =
        !looks_like_date(cell) && cell.find_first_not_of("0123456789+-.,eE") == std::string::npos;
    const std::optional<double> number = is_bare ? table.number(row, time) : std::nullopt;
    const std::optional<double> inputs = table.number(row, input);
    const std::optional<double> outputs = table.number(row, output);
    at_place(table.place(row), [&] {
      if (cell.empty() || looks_like_date(cell) != has_dates) {
        throw InputError(
            fmt::format("{} is {}; give every request a date, or every request a number of seconds", time,
                        cell.empty() ? "empty" : quote(cell)));
      }
      if (number && time == "timestamp") {
        throw InputError(
            "a timestamp that is a number could be in any unit; name the column time_s or time_ms");
      }
      const Seconds unit = time == "time_ms" ? millisecond : Seconds{1};
      requests.push_back({{token_count(inputs, input), token_count(outputs, output)},
                          has_dates ? parse_date(cell)
                          : number  ? *number * unit
                                    : parse_seconds(cell)});
    });
  }
  return requests;
}

}  // namespace

RequestStream read_request_trace(std::string_view text, const std::string& source) {
  const size_t start = text.find_first_not_of(" \t\n");
  const bool is_json = start != std::string_view::npos && (text[start] == '{' || text[start] == '[');
  RequestStream stream{is_json ? read_mooncake(text, source) : read_request_table(text, source),
                       mooncake_segment};
  if (stream.requests.empty() || std::ssize(stream.requests) > most_requests) {
    throw InputError(fmt::format("{}: it has {} requests; give from 1 to {}", source,
                                 stream.requests.empty() ? "no" : "too many", with_commas(most_requests)));
  }
  std::ranges::stable_sort(stream.requests, {}, &SentRequest::time);
  const Seconds first = stream.requests.front().time;
  if (stream.requests.back().time - first > longest_trace) {
    throw InputError(source +
                     ": its requests span more than a year; check their times, which are seconds in a "
                     "CSV unless the column is named time_ms");
  }
  for (SentRequest& request : stream.requests) {
    request.time -= first;
  }
  return stream;
}

}  // namespace lockstep::workloads
