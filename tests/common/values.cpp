// Units, names and numbers as people type them.
#include <cmath>

#include "common/random.hpp"
#include "common/special_functions.hpp"
#include "common/text.hpp"
#include "common/units.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

TEST_CASE("rates are read in bits or bytes, decimal or binary", "[units]") {
  for (const char* same :
       {"400Gb/s", "50GB/s", "400 Gbps", "400gbps", "400 Gbit/s", "50 GBps", "0.05TB/s", "5e10B/s"}) {
    CHECK_THAT(parse_rate(same).value, near(50e9));
  }
  CHECK_THAT(parse_rate("50GiB/s") / parse_rate("50GB/s"), near(1.074, 1e-3));
}

TEST_CASE("what could mean two things is refused", "[units]") {
  CHECK_THAT(refusal([] { parse_rate("50"); }), contains("no unit"));
  CHECK_THAT(refusal([] { parse_rate("400gb/s"); }), contains("bits or bytes"));
  CHECK_THAT(refusal([] { parse_rate("400 GBPS"); }), contains("bits or bytes"));
  CHECK_THAT(refusal([] { parse_bytes("80Gb"); }), contains("bits"));
  for (const char* bad : {"", "GB", "1,5GB", "1e999GB", "nanGB", "3 parsecs", "80GB/s"}) {
    CHECK_THAT(refusal([&] { parse_bytes(bad); }), contains("not a size"));
  }
  CHECK_THAT(refusal([] { parse_seconds("3m"); }), contains("not a time"));
}

TEST_CASE("sizes and times are read with their units", "[units]") {
  CHECK(parse_bytes("1GiB").value == 1073741824);
  CHECK(parse_bytes(" 80 gb ").value == 80e9);
  CHECK(parse_seconds("30min").value == 1800);
  CHECK(parse_seconds("2 Hours").value == 7200);
  CHECK_THAT(parse_seconds("5\u00b5s").value, near(5e-6));
}

TEST_CASE("a quantity reads back exactly as it was written", "[units]") {
  Random random(1, "quantities");
  for (int draw = 0; draw < 200; ++draw) {
    const double value = std::exp(random.normal() * 12);
    CHECK(parse_bytes(exact(Bytes{value})).value == value);
    CHECK(parse_rate(exact(ByteRate{value})).value == value);
    CHECK(parse_seconds(exact(Seconds{value})).value == value);
  }
  CHECK(exact(80 * gibibyte) == "80GiB");
  CHECK(exact(3 * hour) == "3h");
}

TEST_CASE("numbers and users' text are shown readably", "[text]") {
  CHECK(with_commas(-1234567) == "-1,234,567");
  CHECK(pretty(Bytes{999.6e6}) == "1.00 GB");
  CHECK(abbreviated(15.6e12) == "15.6T");
  CHECK(quote("a\x1b[2J\xff") == R"("a\x1b[2J\xff")");
}

TEST_CASE("special functions undo their inverses, up to the ends of their ranges", "[special]") {
  for (const double value : {-6.0, -1.0, 0.5, 3.0}) {
    CHECK_THAT(normal_quantile(std::erfc(-value / std::sqrt(2.0)) / 2), near(value));
  }
  for (const double w : {-1.0, -0.999, -0.5, -1e-310, 0.0, 2.0}) {
    CHECK_THAT(lambert_w(w * std::exp(w)), near(w));
  }
}

TEST_CASE("random streams are independent and have the right moments", "[random]") {
  CHECK(Random(1, "a").bits() == Random(1, "a").bits());
  CHECK(Random(1, "a").bits() != Random(1, "b").bits());
  Random random(1, "moments");
  constexpr int draws = 100'000;
  double squares = 0;
  double gaps = 0;
  for (int draw = 0; draw < draws; ++draw) {
    squares += std::pow(random.normal(), 2);
    gaps += random.exponential(3);
  }
  CHECK_THAT(squares / draws, near(1, 0.02));
  CHECK_THAT(gaps / draws, near(3, 0.02));
}

}  // namespace
}  // namespace lockstep::test
