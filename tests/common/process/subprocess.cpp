// Running other programs.
#include "common/process/subprocess.hpp"

#include "support/files.hpp"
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

TEST_CASE("a followed program's lines are heard while it runs, and its errors are kept", "[subprocess]") {
  const ScratchFolder folder;
  std::vector<std::string> heard;
  // It goes on only once its first line has been answered.
  const auto output = follow_program(
      {"sh", "-c",
       R"(yes | head -c 300000 >&2; echo one; until [ -e "$0"/one ]; do sleep 0.01; done; printf two; exit 3)",
       folder.path()},
      [&](std::string_view line) { folder.write(heard.emplace_back(line), ""); });
  REQUIRE(output);
  CHECK(heard == std::vector<std::string>{"one", "two"});
  CHECK(output->status == 3);
  CHECK(output->err.size() == 300'000);
  CHECK_FALSE(follow_program({"lockstep-has-no-such-program"}, [](std::string_view) {}));
}

}  // namespace
}  // namespace lockstep::test
