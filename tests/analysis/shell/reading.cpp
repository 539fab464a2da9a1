// Scripts are followed as bash would run them, and nothing in them is run.
#include "analysis/shell/reading.hpp"

#include <filesystem>

#include "common/text.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace lockstep::analysis::shell {
namespace {

using test::contains;
using test::refusal;

/// The arguments of every `train` command, each on a line.
std::string trained_with(const Reading& reading) {
  std::string lines;
  for (const Command& command : reading.commands) {
    const auto program = std::ranges::find(command.words, "train");
    for (auto word = program; word != command.words.end() && word + 1 != command.words.end(); ++word) {
      lines += word[1] + "\n";
    }
  }
  return lines;
}

/// Why the last word of the script's last command is not known.
std::string cause_of_last_word(const std::string& script) {
  const Reading reading = read_script(script, "a.sh", {});
  const Gap* gap = reading.gaps.in(reading.commands.back().words.back());
  return gap != nullptr ? gap->cause : "";
}

}  // namespace

TEST_CASE("A command gets the words that bash gives it", "[shell]") {
  const std::string script = GENERATE(
      R"(A="x  y"; train $A "$A" '$A' ${A}z a\ b "")",
      R"(ARGS=(--tp 4 "a b"); ARGS+=(--pp 2); train "${ARGS[@]}" ${ARGS[@]} ${#ARGS[@]} ${ARGS[1]})",
      R"(A="--tp 4 \
           --pp 2"; A+=" --cp 1"; train $A)",
      R"(train ${TP:-8} ${PP:=2} $PP ${PP:+set} ${EP-none})",
      R"(N=3; G=$((N * 8 / 5 + 2 ** 3 % 5)); ((G++)); let "G = G << 1"; train $G $((G > 9 ? 1 : 0)))",
      R"(TP=1; launch() { train $TP; }; TP=8 launch; set -- 4; train $TP ${1:-1})",
      R"(SIZE=8B; case $SIZE in 70B) L=80;; 7B | 8*) L=32;; *) L=1;; esac; train $L)",
      R"(A=2; if [ $A -gt 2 ]; then B=1; elif [[ $A == 2 && -z $C ]]; then B=2; else B=3; fi; train $B)",
      R"(S=0; for n in 1 2 3; do S=$((S + n)); done; while [ $S -lt 9 ]; do S=$((S + 2)); done; train $S)",
      R"(L=1; launch() { local L=$1; train $L "$@" $#; }; launch 5 "a b"; train $L)",
      R"(A=1; (A=2); [ $A = 1 ] && B=yes || B=no; train $A $B)",
      R"(C="train --name \"a b\" --tp \$TP"; TP=4; eval $C)", R"(export TP=4; bash -c 'train --tp $TP')",
      R"(train 1; exit 0; train 2)");
  INFO(script);
  const std::optional<ProgramOutput> bash = run_program(
      {"env", "-i", "bash", "-c", "train() { printf '%s\\n' \"$@\"; }; export -f train\n" + script});
  REQUIRE((bash && !bash->out.empty()));
  CHECK(trained_with(read_script(script, "a.sh", {})) == bash->out);
}

TEST_CASE("Nothing in a script is run", "[shell]") {
  const test::ScratchFolder folder;
  const std::string touch = "touch " + (folder.path() / "made").string();
  const Reading reading =
      read_script(touch + "\nA=$(" + touch + ") B=`" + touch + "`\neval '" + touch + "'\n", "a.sh", {});
  CHECK(reading.commands.front().words.front() == "touch");
  CHECK(std::filesystem::is_empty(folder.path()));
}

TEST_CASE("What only a run could tell is named with its line", "[shell]") {
  CHECK_THAT(cause_of_last_word("\nN=$(nproc)\ntrain $((N * 2))"), contains("nproc") && contains("line 2"));
  CHECK_THAT(cause_of_last_word("A=1; printf -v A %d 8; train $A"), contains("printf"));
  CHECK_THAT(cause_of_last_word("train $1"), contains("$1"));
  CHECK_THAT(cause_of_last_word("if grep -q x y; then A=1; else A=2; fi; train $A"), contains("grep"));
  CHECK(cause_of_last_word("if grep -q x y; then A=1; else A=1; fi; train $A").empty());
}

TEST_CASE("A script may source another from its own folder", "[shell]") {
  const test::ScratchFolder folder;
  folder.write("sizes.sh", "TP=4\r\n");
  CHECK(trained_with(read_script("source ./sizes.sh\ntrain $TP", folder.path() / "a.sh", {})) == "4\n");
}

TEST_CASE("A script that is broken or never ends is refused with its line", "[shell]") {
  const std::string script = GENERATE("if true; then", "A=\"open", "while true; do A=1; done",
                                      "f() { f; }; f", "A=x; while true; do A=$A$A; done");
  CHECK_THAT(refusal([&] { read_script("# first\n" + script, "a.sh", {}); }), contains("a.sh, line 2"));
}

}  // namespace lockstep::analysis::shell
