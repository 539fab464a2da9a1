#include "common/units.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <optional>
#include <span>

#include "common/errors.hpp"
#include "common/text.hpp"

namespace lockstep {

namespace {

struct Unit {
  std::string_view name;
  double size;
};

constexpr std::array<Unit, 6> decimal_prefixes = {
    {{"", 1}, {"k", 1e3}, {"M", 1e6}, {"G", 1e9}, {"T", 1e12}, {"P", 1e15}}};
constexpr std::array<Unit, 5> binary_prefixes = {
    {{"Ki", 0x1p10}, {"Mi", 0x1p20}, {"Gi", 0x1p30}, {"Ti", 0x1p40}, {"Pi", 0x1p50}}};
constexpr std::array<Unit, 7> time_units = {
    {{"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"min", 60}, {"h", 3600}, {"d", 86400}}};
/// These may also end in "s".
constexpr std::array<Unit, 12> time_words = {{{"\u00b5", 1e-6},
                                              {"\u03bc", 1e-6},
                                              {"microsecond", 1e-6},
                                              {"millisecond", 1e-3},
                                              {"sec", 1},
                                              {"second", 1},
                                              {"min", 60},
                                              {"minute", 60},
                                              {"hr", 3600},
                                              {"hour", 3600},
                                              {"day", 86400},
                                              {"week", 604800}}};

std::optional<double> find_unit(std::span<const Unit> units, std::string_view name) {
  for (const Unit& unit : units) {
    if (same_name(unit.name, name)) {
      return unit.size;
    }
  }
  return std::nullopt;
}

bool remove_suffix(std::string_view& text, std::string_view suffix) {
  const bool found = lower_case(text).ends_with(suffix);
  text.remove_suffix(found ? suffix.size() : 0);
  return found;
}

/// Reads a number and then a unit, whose size `size_of` gives if it knows the unit.
template <class SizeOf>
double parse_quantity(std::string_view text, std::string_view kind, std::string_view examples,
                      SizeOf size_of) {
  text = trim(text);
  const size_t digits = text.find_last_of("0123456789") + 1;
  const std::optional<double> number = parse_number(text.substr(0, digits));
  const std::string_view unit = trim(text.substr(digits));
  if (number && unit.empty()) {
    throw InputError(fmt::format("{} has no unit, so it is ambiguous; write a {} such as {}", quote(text),
                                 kind, examples));
  }
  const std::optional<double> size = number ? size_of(unit) : std::nullopt;
  if (!size || !std::isfinite(*number * *size)) {
    throw InputError(fmt::format("{} is not a {}; write one such as {}", quote(text), kind, examples));
  }
  return *number * *size;
}

/// The bytes in a unit such as "GB", "Gb", "Gbit" or "gibytes". `lower_case_b` is what the last letter of
/// "gb" stands for, in bytes: people who type so may mean either.
std::optional<double> data_unit(std::string_view unit, std::optional<double> lower_case_b) {
  std::optional<double> size;
  if (remove_suffix(unit, "bits") || remove_suffix(unit, "bit")) {
    size = 0.125;
  } else if (remove_suffix(unit, "bytes") || remove_suffix(unit, "byte")) {
    size = 1;
  } else if (unit.ends_with('B') || unit.ends_with('b')) {
    size = unit == lower_case(unit) ? lower_case_b : (unit.back() == 'B' ? 1 : 0.125);
    unit.remove_suffix(1);
  }
  const std::optional<double> decimal = find_unit(decimal_prefixes, unit);
  const std::optional<double> prefix = decimal ? decimal : find_unit(binary_prefixes, unit);
  return size && prefix ? std::optional(*size * *prefix) : std::nullopt;
}

/// The shortest of the spellings with these units that reads back exactly; `best` if none is shorter.
std::string shortest(double value, std::span<const Unit> units, std::string_view suffix, std::string best) {
  for (const Unit& unit : units) {
    const std::string number = fmt::format("{:.12g}", value / unit.size);
    const std::string text = fmt::format("{}{}{}", number, unit.name, suffix);
    if (parse_number(number).value_or(0) * unit.size == value && text.size() < best.size()) {
      best = text;
    }
  }
  return best;
}

std::string in_largest_unit(double value, std::span<const Unit> units, std::string_view suffix) {
  const Unit* chosen = &units.front();
  for (const Unit& unit : units) {
    if (std::abs(value) >= unit.size * 0.9995) {
      chosen = &unit;
    }
  }
  return fmt::format("{} {}{}", three_figures(value / chosen->size), chosen->name, suffix);
}

}  // namespace

Bytes parse_bytes(std::string_view text) {
  return {parse_quantity(text, "size", R"("80GB" or "1GiB")", [&](std::string_view unit) {
    if (unit.ends_with('b') && unit != lower_case(unit)) {
      throw InputError(
          fmt::format("{} counts bits, but sizes are in bytes; end it in a capital B", quote(text)));
    }
    return data_unit(unit, 1);
  })};
}

ByteRate parse_rate(std::string_view text) {
  const auto size_of = [&](std::string_view unit) -> std::optional<double> {
    const bool shouted = unit.ends_with("BPS");
    const bool per_second = remove_suffix(unit, "/s") || remove_suffix(unit, "/sec");
    if (!per_second && !remove_suffix(unit, "ps")) {
      return std::nullopt;
    }
    // "gbps" always means bits, but "gb/s" and "GBPS" are typed for both.
    const std::optional<double> size = data_unit(unit, per_second ? std::nullopt : std::optional(0.125));
    if ((shouted || !size) && data_unit(unit, 1)) {
      throw InputError(fmt::format(
          R"({} is ambiguous: it could be bits or bytes; write "Gb/s" for gigabits or "GB/s" for gigabytes)",
          quote(text)));
    }
    return size;
  };
  return {parse_quantity(text, "rate", R"("400Gb/s" or "50GB/s")", size_of)};
}

Seconds parse_seconds(std::string_view text) {
  return {parse_quantity(text, "time", R"("90s", "30min", "3h" or "54d")", [](std::string_view unit) {
    if (const std::optional<double> size = find_unit(time_units, unit)) {
      return size;
    }
    remove_suffix(unit, "s");
    return find_unit(time_words, unit);
  })};
}

std::string exact(Bytes size) {
  const std::string decimal = shortest(size.value, decimal_prefixes, "B", fmt::format("{}B", size.value));
  return shortest(size.value, binary_prefixes, "B", decimal);
}

std::string exact(ByteRate rate) {
  const std::string decimal = shortest(rate.value, decimal_prefixes, "B/s", fmt::format("{}B/s", rate.value));
  return shortest(rate.value, binary_prefixes, "B/s", decimal);
}

std::string exact(Seconds time) {
  return shortest(time.value, time_units, "", fmt::format("{}s", time.value));
}

std::string pretty(Bytes size) {
  return in_largest_unit(size.value, decimal_prefixes, "B");
}

std::string pretty(ByteRate rate) {
  return in_largest_unit(rate.value, decimal_prefixes, "B/s");
}

std::string pretty(Seconds time) {
  if (time.value == 0) {
    return "0 s";
  }
  if (time >= 2 * day) {
    return three_figures(time / day) + " days";
  }
  // A step of 90 s reads better so than as 1.5 min.
  const size_t units = time < 2 * minute ? 4 : 6;
  return in_largest_unit(time.value, std::span(time_units).first(units), "");
}

}  // namespace lockstep
