#include "common/text.hpp"

#include <fmt/core.h>
#include <utf8.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>

namespace lockstep {

namespace {

char lower(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

/// Insertions, deletions and replacements that turn one text into the other.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t column = 1; column < row.size(); ++column) {
      const size_t replaced = diagonal + (lower(letter) == lower(b[column - 1]) ? 0 : 1);
      diagonal = row[column];
      row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string result(text);
  std::transform(result.begin(), result.end(), result.begin(), lower);
  return result;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view no_break_space = "\xc2\xa0";
  while (true) {
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t\r\n")));
    text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
    if (text.starts_with(no_break_space)) {
      text.remove_prefix(no_break_space.size());
    } else if (text.ends_with(no_break_space)) {
      text.remove_suffix(no_break_space.size());
    } else {
      return text;
    }
  }
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.emplace_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.emplace_back(text);
  return parts;
}

std::vector<std::string> words_of(std::string_view text) {
  constexpr std::string_view spaces = " \t\n\r\v\f";
  std::vector<std::string> words;
  for (size_t start = text.find_first_not_of(spaces); start != std::string_view::npos;) {
    const size_t end = text.find_first_of(spaces, start);
    words.emplace_back(text.substr(start, end - start));
    start = text.find_first_not_of(spaces, end);
  }
  return words;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (size_t index = 0; index < parts.size(); ++index) {
    text.append(index == 0 ? "" : separator).append(parts[index]);
  }
  return text;
}

bool same_name(std::string_view a, std::string_view b) {
  const auto plain = [](char letter) { return letter == '-' ? '_' : lower(letter); };
  a = trim(a);
  b = trim(b);
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [&](char x, char y) { return plain(x) == plain(y); });
}

bool is_utf8(std::string_view text) {
  return utf8::is_valid(text.begin(), text.end());
}

std::string suggest(std::string_view unknown, const std::vector<std::string>& known) {
  constexpr size_t longest_name = 100;
  constexpr size_t most_listed = 40;
  if (known.empty()) {
    return "there are none to choose from";
  }
  unknown = unknown.substr(0, longest_name);
  // "h100" is nearer to "h200" than to "h100-sxm", but means the latter or one of its kin.
  std::vector<std::string> completions;
  for (const std::string& name : known) {
    if (unknown.size() > 2 && same_name(unknown, name.substr(0, unknown.size()))) {
      completions.push_back(quote(name));
    }
  }
  if (!completions.empty() && completions.size() <= most_listed) {
    return fmt::format("did you mean {}?", join(completions, " or "));
  }
  const std::string* nearest = &known.front();
  size_t least = std::string::npos;
  for (const std::string& name : known) {
    const size_t distance = edit_distance(unknown, std::string_view(name).substr(0, longest_name));
    if (distance < least) {
      least = distance;
      nearest = &name;
    }
  }
  if (least <= std::max<size_t>(2, unknown.size() / 3) || known.size() > most_listed) {
    return fmt::format("did you mean {}?", quote(*nearest));
  }
  return "choose from " + join(known);
}

std::string quote(std::string_view text) {
  constexpr size_t longest = 80;
  std::string result = "\"";
  while (!text.empty() && result.size() <= longest) {
    const auto byte = static_cast<unsigned char>(text.front());
    constexpr size_t longest_character = 4;
    const std::string_view start = text.substr(0, longest_character);
    auto next = text.begin();
    if (byte < 0x20 || byte == 0x7f || utf8::find_invalid(start.begin(), start.end()) == start.begin()) {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(*next++));
    } else {
      utf8::append(utf8::next(next, text.end()), std::back_inserter(result));
    }
    text = {next, text.end()};
  }
  return result + (text.empty() ? "\"" : "...\"");
}

std::optional<double> parse_number(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+') && !text.starts_with("+-")) {
    text.remove_prefix(1);
  }
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(number)) {
    return std::nullopt;
  }
  return number;
}

std::string with_commas(double number) {
  std::string digits = fmt::format("{:.0f}", std::abs(number));
  for (size_t position = digits.size(); position > 3; position -= 3) {
    digits.insert(position - 3, ",");
  }
  return number <= -0.5 ? "-" + digits : digits;
}

std::string dollars(double amount) {
  return "$" + (amount < 1e6 ? three_figures(amount) : abbreviated(amount));
}

std::string counted(size_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", with_commas(static_cast<double>(count)), count == 1 ? one : many);
}

std::string three_figures(double number) {
  const double size = std::abs(number);
  if (size == 0 || size >= 99.95) {
    return with_commas(number);
  }
  if (size < 0.9995) {
    return fmt::format("{:.3g}", number);
  }
  return fmt::format("{:.{}f}", number, size < 9.995 ? 2 : 1);
}

std::string abbreviated(double count) {
  constexpr std::array suffixes = {"", "K", "M", "B", "T"};
  size_t step = 0;
  for (; std::abs(count) >= 999.5 && step + 1 < suffixes.size(); ++step) {
    count /= 1000;
  }
  return step == 0 && count == std::round(count) ? with_commas(count) : three_figures(count) + suffixes[step];
}

}  // namespace lockstep
