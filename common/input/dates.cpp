#include "common/input/dates.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <chrono>
#include <cstring>
#include <ctime>

#include "common/errors.hpp"
#include "common/text.hpp"

namespace lockstep {
namespace {

/// Moves `text` past the first of strptime's `formats` that it starts with.
std::optional<std::tm> take(const char*& text, std::initializer_list<const char*> formats) {
  for (const char* format : formats) {
    std::tm fields{};
    if (const char* rest = strptime(text, format, &fields)) {
      text = rest;
      return fields;
    }
  }
  return std::nullopt;
}

/// Moves `text` past a time such as "2:30:15.5 pm +02:00", and gives it as a time of the UTC day.
std::optional<Seconds> take_clock(const char*& text) {
  const bool has_seconds =
      std::ranges::count(std::string_view(text, std::strspn(text, "0123456789:")), ':') > 1;
  std::optional<std::tm> clock = take(text, {has_seconds ? "%H:%M:%S" : "%H:%M"});
  if (!clock) {
    return std::nullopt;
  }
  double fraction = 0;
  if (*text == '.') {
    text = std::from_chars(text, text + std::strlen(text), fraction, std::chars_format::fixed).ptr;
  }
  if (take(text, {" pm", " p.m.", "\u202fpm"})) {
    clock->tm_hour = clock->tm_hour % 12 + 12;
  } else if (clock->tm_hour <= 12 && take(text, {" am", " a.m.", "\u202fam"})) {
    clock->tm_hour %= 12;
  }
  take(text, {" utc", " gmt", " z"});
  const auto time_of = [](const std::tm& time) {
    return hour * time.tm_hour + Seconds{60.0 * time.tm_min + time.tm_sec};
  };
  const Seconds local = time_of(*clock) + Seconds{fraction * (has_seconds ? 1 : 60)};
  if (const auto ahead = take(text, {" +%T", " +%R"})) {
    return local - time_of(*ahead);
  }
  if (const auto behind = take(text, {" -%T", " -%R"})) {
    return local + time_of(*behind);
  }
  return local - Seconds{static_cast<double>(take(text, {"%z"}).value_or(std::tm{}).tm_gmtoff)};
}

/// The year, month and day in their order: "wed, sept. 4th, 2024 at" gives "sep", "4" and "2024".
std::vector<std::string> date_words(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char letter) { return std::ispunct(letter) != 0; }, ' ');
  std::vector<std::string> words;
  for (const std::string& word : split(text, ' ')) {
    if (const char* rest = word.c_str(); word.empty() || word == "at" || take(rest, {"%a"})) {
      continue;
    }
    const char* rest = word.c_str();
    const bool ordinal = take(rest, {"%dst", "%dnd", "%drd", "%dth"}) && *rest == 0;
    words.push_back(word == "sept" ? "sep" : word.substr(0, word.size() - (ordinal ? 2 : 0)));
  }
  return words;
}

std::optional<Seconds> start_of_day(const std::vector<std::string>& words) {
  const std::string text = join(words, " ");
  for (const char* format : {"%Y %m %d", "%Y %b %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y"}) {
    const char* rest = text.c_str();
    const std::tm fields = take(rest, {format}).value_or(std::tm{});
    const auto date = std::chrono::year(1900 + fields.tm_year) / (1 + fields.tm_mon) / fields.tm_mday;
    if (words.size() == 3 && *rest == 0 && date.ok() && date.year() >= std::chrono::year(1000)) {
      return day * static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count());
    }
  }
  return std::nullopt;
}

}  // namespace

bool looks_like_date(std::string_view text) {
  const size_t first_mark = text.find_first_not_of("0123456789");
  const auto is_month = [](const std::string& word) {
    const char* rest = word.c_str();
    return take(rest, {"%b"}).has_value();
  };
  return text.find_first_of("/:") != std::string_view::npos ||
         (first_mark > 0 && first_mark < text.size() && std::ranges::count(text, '-') >= 2) ||
         std::ranges::any_of(date_words(std::string(text)), is_month);
}

Seconds parse_date(std::string_view text) {
  std::string date = lower_case(text);
  std::optional<Seconds> clock = Seconds{};
  std::string zone;
  // The time is cut out first, because `date` puts it before the year.
  const size_t colon = date.find(':');
  const size_t start = date.find_last_of(" t_,", colon) + 1;
  if (colon != std::string::npos) {
    const char* rest = &date[start];
    clock = take_clock(rest);
    zone = trim(std::string(rest, std::strspn(rest, " abcdefghijklmnopqrstuvwxyz")));
    date = date.substr(0, std::max<size_t>(start, 1) - 1) + " " + rest;
  }
  if (const std::optional<Seconds> midnight = start_of_day(date_words(date)); midnight && clock) {
    return *midnight + *clock;
  }
  if (clock && zone.size() > 2 && zone.ends_with('t')) {
    throw InputError(
        quote(text) +
        " names its time zone, and such names differ by country. Write UTC, or an offset such as +02:00");
  }
  throw InputError(quote(text) +
                   " is no date. Write it with the year first or the month's name, as in "
                   "2024-05-01 12:30:00 or 1 May 2024 12:30:00");
}

}  // namespace lockstep
