#include "topology/network/hostlist.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>

#include "common/errors.hpp"
#include "common/limits.hpp"
#include "common/text.hpp"

namespace lockstep::topology {
namespace {

constexpr std::string_view digits = "0123456789";
constexpr size_t most_digits = 18;
constexpr size_t most_names = limits::gpus;
/// As for a host name in the DNS.
constexpr size_t longest_name = 255;

/// A number as written, with its leading zeros.
struct Padded {
  std::int64_t value = 0;
  size_t width = 0;

  std::string text(std::int64_t offset = 0) const { return fmt::format("{:0{}}", value + offset, width); }
};

std::optional<Padded> parse_padded(std::string_view text) {
  if (text.empty() || text.size() > most_digits || text.find_first_not_of(digits) != std::string_view::npos) {
    return std::nullopt;
  }
  Padded number{.width = text.size()};
  std::from_chars(text.data(), text.data() + text.size(), number.value);
  return number;
}

[[noreturn]] void refuse(std::string_view expression, const std::string& cause) {
  throw InputError(fmt::format("the list {} {}", quote(expression), cause));
}

void check_count(double names, std::string_view expression) {
  if (names > most_names) {
    refuse(expression, fmt::format("has more than the limit of {} names", with_commas(most_names)));
  }
}

/// What stands between two brackets, such as "01-04,7".
std::vector<std::string> expand_ranges(std::string_view ranges, std::string_view expression) {
  std::vector<std::string> numbers;
  for (const std::string& range : split(ranges, ',')) {
    const size_t dash = range.find('-');
    const std::optional<Padded> first = parse_padded(trim(std::string_view(range).substr(0, dash)));
    const std::optional<Padded> last =
        dash == std::string::npos ? first : parse_padded(trim(std::string_view(range).substr(dash + 1)));
    if (!first || !last || last->value < first->value) {
      refuse(expression,
             fmt::format("has {} where a number or a rising range such as 1-8 belongs", quote(range)));
    }
    const std::int64_t count = last->value - first->value + 1;
    check_count(static_cast<double>(numbers.size() + count), expression);
    for (std::int64_t offset = 0; offset < count; ++offset) {
      numbers.push_back(first->text(offset));
    }
  }
  if (numbers.empty()) {
    refuse(expression, "has empty brackets");
  }
  return numbers;
}

/// Appends the names of the first item of `rest`, and returns what follows the item.
std::string_view expand_item(std::string_view rest, std::string_view expression,
                             std::vector<std::string>& all) {
  std::vector<std::string> names = {""};
  while (!rest.empty() && rest.find_first_of(", \t") != 0) {
    const size_t plain = std::min(rest.find_first_of("[], \t"), rest.size());
    const size_t close = plain > 0 ? plain - 1 : rest.find(']');
    if (plain == 0 && (rest.front() != '[' || close == std::string_view::npos)) {
      refuse(expression, "has a bracket without its partner");
    }
    const std::vector<std::string> endings = plain > 0 ? std::vector{std::string(rest.substr(0, plain))}
                                                       : expand_ranges(rest.substr(1, close - 1), expression);
    check_count(static_cast<double>(all.size() + names.size() * endings.size()), expression);
    if (names.back().size() + endings.back().size() > longest_name) {
      refuse(expression, fmt::format("has a name of more than {} characters", longest_name));
    }
    std::vector<std::string> longer;
    for (const std::string& name : names) {
      for (const std::string& ending : endings) {
        longer.push_back(name + ending);
      }
    }
    names = std::move(longer);
    rest.remove_prefix(close + 1);
  }
  all.insert(all.end(), names.begin(), names.end());
  return rest;
}

/// All but the trailing digits.
std::string_view stem_of(std::string_view name) {
  return name.substr(0, name.find_last_not_of(digits) + 1);
}

std::string compress_ranges(const std::vector<Padded>& numbers) {
  std::vector<std::string> ranges;
  for (size_t first = 0, end = 0; first < numbers.size(); first = end) {
    while (end < numbers.size() &&
           numbers[end].text() == numbers[first].text(static_cast<std::int64_t>(end - first))) {
      ++end;
    }
    ranges.push_back(numbers[first].text() + (end - first > 1 ? "-" + numbers[end - 1].text() : ""));
  }
  return join(ranges, ",");
}

}  // namespace

std::vector<std::string> expand_hostlist(std::string_view expression) {
  std::vector<std::string> names;
  for (std::string_view rest = expression; !rest.empty();) {
    rest = rest.find_first_of(", \t") == 0 ? rest.substr(1) : expand_item(rest, expression, names);
  }
  return names;
}

std::string compress_hostlist(const std::vector<std::string>& names) {
  std::vector<std::string> items;
  for (size_t first = 0; first < names.size();) {
    const std::string_view stem = stem_of(names[first]);
    std::vector<Padded> numbers;
    for (size_t next = first; next < names.size() && stem_of(names[next]) == stem; ++next) {
      const std::optional<Padded> number = parse_padded(std::string_view(names[next]).substr(stem.size()));
      if (!number) {
        break;
      }
      numbers.push_back(*number);
    }
    items.push_back(numbers.size() > 1 ? fmt::format("{}[{}]", stem, compress_ranges(numbers))
                                       : names[first]);
    first += std::max<size_t>(numbers.size(), 1);
  }
  return join(items, ",");
}

bool natural_less(std::string_view one, std::string_view other) {
  while (!one.empty() && !other.empty()) {
    const size_t one_digits = std::min(one.find_first_not_of(digits), one.size());
    const size_t other_digits = std::min(other.find_first_not_of(digits), other.size());
    if (one_digits > 0 && other_digits > 0 && one_digits != other_digits) {
      return one_digits < other_digits;
    }
    const size_t run = std::max<size_t>(std::min(one_digits, other_digits), 1);
    if (one.substr(0, run) != other.substr(0, run)) {
      return one.substr(0, run) < other.substr(0, run);
    }
    one.remove_prefix(run);
    other.remove_prefix(run);
  }
  return one.size() < other.size();
}

}  // namespace lockstep::topology
