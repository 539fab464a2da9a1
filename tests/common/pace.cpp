// Estimates of the time left.
#include "common/pace.hpp"

#include "support/reports.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

double seconds_left(const Pace& pace, double now) {
  return pace.time_left(Seconds{now}).value_or(Seconds{-1}).value;
}

TEST_CASE("steady work has its true time left, which runs down between reports", "[progress]") {
  Pace pace;
  CHECK_FALSE(pace.done());
  pace.report(0, Seconds{100});
  CHECK_FALSE(pace.time_left(Seconds{101}));
  pace.report(0.25, Seconds{102});
  CHECK_THAT(seconds_left(pace, 102), near(6));
  pace.report(0.25, Seconds{103});
  CHECK_THAT(seconds_left(pace, 103), near(5));
  CHECK_FALSE(pace.time_left(Seconds{109}));
}

TEST_CASE("a leap in the first moments, and an earlier part, leave the estimate alone", "[progress]") {
  Pace pace;
  pace.report(0, Seconds{0});
  pace.report(0.5, Seconds{0.1});
  pace.report(0.6, Seconds{1.1});
  CHECK_THAT(seconds_left(pace, 1.1), near(4));
  pace.report(0, Seconds{10});
  pace.report(0.1, Seconds{12});
  CHECK_THAT(seconds_left(pace, 12), near(18));
}

TEST_CASE("parts that are joined count by the time that they take", "[progress]") {
  Reports reports;
  Seconds now;
  const Progress joined = as_one_part(reports.progress(), [&] { return now; });
  const auto report = [&](double done, double at) {
    now = Seconds{at};
    joined(done);
  };
  // One part is over at once. The other begins after 2 s, and takes 8 s.
  report(0, 0);
  report(1, 0.01);
  report(0, 2);
  report(0.25, 4);
  report(0.5, 6);
  CHECK(reports.done == std::vector{0.0, 0.4, 0.6});
  CHECK_FALSE(as_one_part({}));
}

}  // namespace
}  // namespace lockstep::test
