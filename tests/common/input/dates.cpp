// Dates as logs, spreadsheets and `date` write them.
#include "common/input/dates.hpp"

#include "support/test.hpp"

namespace lockstep::test {
namespace {

/// From 1970 there are 54 years with 13 leap days, and then January to April of a leap year.
const Seconds first_of_may_2024 = day * (54 * 365 + 13 + 31 + 29 + 31 + 30);

TEST_CASE("a day reads the same however it is written", "[dates]") {
  const char* text = GENERATE("2024-05-01", "2024/5/1", "01 May 2024", "May 1, 2024", "1-May-2024",
                              "1-MAY-24", "2024-May-01", "Wednesday, May 1st, 2024", "1 may 2024 12:00 AM");
  INFO(text);
  CHECK(looks_like_date(text));
  CHECK(parse_date(text) == first_of_may_2024);
}

TEST_CASE("so does a time of day", "[dates]") {
  const char* text = GENERATE(
      "2024-05-01T14:30:00", "2024-05-01 14:30Z", "2024-05-01 16:30 +2:00", "2024-05-01T09:00:00.000-05:30",
      "01 May 2024 14:30:00", "May 1, 2024 2:30 PM", "May 1, 2024 at 2:30:00.0pm", "1-May-24 14:30",
      "Wed May  1 14:30:00 UTC 2024", "Wed May  1 02:30:00 PM UTC 2024", "Wed 01 May 2024 02:30:00 PM GMT",
      "Wed  1 May 17:30:00 +03 2024", "Wed, 01 May 2024 16:30:00 +0200", "30 April 2024 23:30 -1500");
  INFO(text);
  CHECK(parse_date(text) == first_of_may_2024 + 14.5 * hour);
}

TEST_CASE("noon, fractions and the spellings of September are read", "[dates]") {
  CHECK(parse_date("1 May 2024 12:00:01.25 PM") == first_of_may_2024 + 12 * hour + Seconds{1.25});
  for (const char* text : {"1 Sep 2024", "Sept. 1, 2024", "1 September 2024"}) {
    CHECK(parse_date(text) == first_of_may_2024 + day * (31 + 30 + 31 + 31));
  }
}

TEST_CASE("a date that is ambiguous, partial or impossible is refused", "[dates]") {
  const char* text = GENERATE("01/05/2024", "01-05-24", "24-05-01 12:30", "1.5.2024 12:30", "May 2024",
                              "12:30", "May 1 12:30:00", "31 April 2024", "1 May 2024 24:30",
                              "1 May 2024 13:30 AM", "2024-05-01+02:00", "2024-05-01 12:30:75", ":");
  INFO(text);
  CHECK(looks_like_date(text));
  CHECK_THAT(refusal([&] { parse_date(text); }), contains("year first"));
}

TEST_CASE("a zone's name is not guessed at, and a duration is no date", "[dates]") {
  CHECK_THAT(refusal([] { parse_date("Wed May  1 12:30:00 CST 2024"); }), contains("offset"));
  for (const char* text : {"90 min", "1.5d", "2 days", "1e-3", "-1e-3s"}) {
    CHECK_FALSE(looks_like_date(text));
  }
}

}  // namespace
}  // namespace lockstep::test
