// Running other programs.
#include "common/process/subprocess.hpp"

#include "support/test.hpp"

namespace lockstep::test {
namespace {

TEST_CASE("a program's two outputs are kept apart, even when they would fill a pipe", "[subprocess]") {
  const auto output =
      run_program({"sh", "-c", R"(yes | head -c 300000 >&2; cat; printf %s "$0"; exit 3)", "a $b"});
  REQUIRE(output);
  CHECK(output->status == 3);
  CHECK(output->out == "a $b");
  CHECK(output->err.size() == 300'000);
}

TEST_CASE("a killed program differs from a missing one", "[subprocess]") {
  CHECK(run_program({"sh", "-c", "kill -9 $$"}).value().status == 128 + 9);
  CHECK_FALSE(run_program({"lockstep-has-no-such-program"}));
}

}  // namespace
}  // namespace lockstep::test
