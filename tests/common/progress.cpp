// Turning pieces of work into fractions.
#include "common/progress.hpp"

#include "support/reports.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

TEST_CASE("a meter reports its start, its pieces, and the inside of a large piece", "[progress]") {
  Reports reports;
  Meter meter(reports.progress(), 8);
  meter.add(2);
  meter.next(4)(0.5);
  meter.add(4);
  // More than were expected.
  meter.add(3);
  CHECK(reports.done == std::vector{0.0, 0.25, 0.5, 0.75, 1.0});
}

TEST_CASE("a meter of a million pieces reports every thousandth", "[progress]") {
  Reports reports;
  Meter meter(reports.progress(), 1'000'000);
  for (int piece = 0; piece < 1'000'000; ++piece) {
    meter.add();
  }
  CHECK(reports.done.size() == 1001);
  CHECK_THAT(reports.widest_gap(), near(0.001));
}

TEST_CASE("a meter of no work reports a number", "[progress]") {
  Reports reports;
  const Meter meter(reports.progress(), 0);
  CHECK(reports.done == std::vector{0.0});
}

TEST_CASE("work that proves longer than expected shares out what is left", "[progress]") {
  Reports reports;
  Remainder work(reports.progress());
  work.take(2)(1);
  work.take(4)(1);
  work.take(1)(0);
  work.take(1)(0);
  CHECK(reports.done == std::vector{0.5, 0.625, 0.625, 1.0});
}

}  // namespace
}  // namespace lockstep::test
