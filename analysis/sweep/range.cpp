#include "analysis/sweep/range.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

#include "common/errors.hpp"
#include "common/limits.hpp"
#include "common/text.hpp"
#include "common/units.hpp"

namespace lockstep::analysis {
namespace {

struct Amount {
  double number = 0;
  std::string unit;
};

std::optional<Amount> parse_amount(std::string_view text) {
  text = trim(text);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || !std::isfinite(number)) {
    return std::nullopt;
  }
  return Amount{number, std::string(trim(text.substr(end - text.data())))};
}

struct Stride {
  double size = 1;
  bool multiplies = false;
};

[[noreturn]] void refuse(std::string_view range, const std::string& complaint) {
  throw InputError(fmt::format("the range {} {}", quote(range), complaint));
}

Stride parse_stride(std::string_view range, std::string_view text, const Amount& first) {
  text = trim(text);
  const bool multiplies = text.starts_with('x') || text.starts_with('X') || text.starts_with('*');
  const std::optional<Amount> amount = parse_amount(text.substr(multiplies ? 1 : 0));
  if (!amount || amount->unit != (multiplies ? "" : first.unit)) {
    refuse(range, fmt::format("needs a step such as :2{}, or a factor such as :x2", first.unit));
  }
  const bool rises = multiplies ? amount->number > 1 && first.number > 0 : amount->number > 0;
  if (!rises) {
    refuse(range, "never reaches its end; a step must be above 0, and a factor above 1 with a start above 0");
  }
  return {amount->number, multiplies};
}

}  // namespace

std::optional<std::vector<std::string>> expand_range(std::string_view text) {
  const size_t dots = text.find("..");
  if (dots == std::string_view::npos) {
    return std::nullopt;
  }
  const std::string_view rest = text.substr(dots + 2);
  const size_t colon = rest.find(':');
  const std::optional<Amount> first = parse_amount(text.substr(0, dots));
  std::optional<Amount> last = parse_amount(rest.substr(0, colon));
  if (!first || !last) {
    return std::nullopt;
  }
  // Sizes span so many powers that they may end in another unit, as in 1KiB..8GiB:x2.
  const bool changes_unit = first->unit != last->unit;
  if (changes_unit) {
    try {
      last->number *= parse_bytes("1" + last->unit) / parse_bytes("1" + first->unit);
    } catch (const InputError&) {
      refuse(text, "mixes units; write both ends in the same one, as in 100Gb/s..800Gb/s:x2");
    }
  }
  if (last->number < first->number) {
    refuse(text, "ends below its start; write the smaller value first");
  }
  const Stride stride =
      colon == std::string_view::npos ? Stride{} : parse_stride(text, rest.substr(colon + 1), *first);

  // The allowance keeps an end that rounding would miss, as in 0..0.3:0.1.
  constexpr double allowance = 1e-9;
  const double strides = stride.multiplies ? std::log(last->number / first->number) / std::log(stride.size)
                                           : (last->number - first->number) / stride.size;
  const double count = std::floor(strides + allowance) + 1;
  if (count > limits::sweep_points) {
    refuse(text, fmt::format("has more than the {} values that a sweep may have; take larger steps",
                             with_commas(limits::sweep_points)));
  }
  std::vector<std::string> values;
  for (int index = 0; index < count; ++index) {
    const double number = stride.multiplies ? first->number * std::pow(stride.size, index)
                                            : first->number + stride.size * index;
    const std::string value = fmt::format("{:.14g}{}", number, first->unit);
    values.push_back(changes_unit ? exact(parse_bytes(value)) : value);
  }
  return values;
}

}  // namespace lockstep::analysis
