// JSON and tables as people save them, and writing results.
#include "common/input/files.hpp"

#include <nlohmann/json.hpp>

#include "common/input/json.hpp"
#include "common/input/json_lines.hpp"
#include "common/input/table.hpp"
#include "common/text.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

std::string json_refusal(const std::string& text) {
  return refusal([&] { parse_json(text, "a.json"); });
}

double number_in(const std::string& text) {
  const Table table(text, "a.csv", {"step_s"});
  return *table.number(table.rows().at(0), "step_s");
}

TEST_CASE("every encoding and line end gives the same text", "[files]") {
  const std::string expected = "a\n\u00e9\n";
  CHECK(decode_text("\xef\xbb\xbf"
                    "a\r\n\xc3\xa9\r") == expected);
  CHECK(decode_text("a\n\xe9\n") == expected);
  CHECK(decode_text({"\xff\xfe"
                     "a\0\r\0\n\0\xe9\0\n\0",
                     12}) == expected);
  CHECK(decode_text({"\0a\0\n\0\xe9\0\n", 8}) == expected);
}

TEST_CASE("one letter is enough to tell UTF-8 from Windows-1252", "[files]") {
  CHECK(decode_text("5 \xc2\xb5s") == "5 \u00b5s");
  CHECK(decode_text("5 \xb5s \x96 s\xe8") == "5 \u00b5s \u2013 s\u00e8");
}

TEST_CASE("JSON numbers keep their kind and every bit", "[json]") {
  const Json numbers = {0, -7, UINT64_MAX, INT64_MIN, 128.0, -0.0, 0.1 + 0.2, 5e-324, 1.7976931348623157e308};
  CHECK(parse_json(numbers.dump(), "a.json").dump() == numbers.dump());
}

TEST_CASE("an item's line is found past comments and lists of the same name", "[json]") {
  const std::string text = "{\"a\": {\"links\": [1, 2]},\n\"Links\": [ // [,\n[3,\n4],\n5\n, {\n}]}";
  CHECK(line_of_item(text, "links", 0) == 3);
  CHECK(line_of_item(text, "links", 1) == 5);
  CHECK(line_of_item(text, "links", 2) == 6);
}

TEST_CASE("JSON may have comments and trailing commas", "[json]") {
  const Json value = parse_json("{ // one\n \"a\": [1, /* two */ 2,], \"b\": \"//,]\\\"\", }", "a.json");
  CHECK(value.dump() == R"({"a":[1,2],"b":"//,]\""})");
}

TEST_CASE("bad JSON is refused with its file and line", "[json]") {
  CHECK_THAT(json_refusal("{\n\"a\": 1\n\"b\": 2}"), contains("a.json, line 3"));
  CHECK_THAT(json_refusal("{\"a\": 1,\n\"a\": 2}"), contains("line 2") && contains("duplicate key \"a\""));
  CHECK_THAT(json_refusal("{\"a\": \"b,\n\"c\": 2}"), contains("line 1") && contains("closing quote"));
  CHECK_THAT(json_refusal("{} /* open"), contains("comment"));
  CHECK_THAT(json_refusal(std::string(100'000, '[')), contains("nested deeper"));
  for (const char* bad : {"", "{\"a\": 1} x", "{\"a\": 1e999}", "/* open", "{\"a\": NaN}", "[1,,]",
                          "\"\\udc00\"", "\"\xff\""}) {
    CHECK_THAT(json_refusal(bad), contains("line 1"));
  }
}

TEST_CASE("a file of very many small things is refused by their number", "[json][table]") {
  CHECK(parse_json(R"({"a": [1, {}]})", "a.json", 4).size() == 1);
  CHECK_THAT(refusal([] { parse_json("{\"a\": [1,\n{}]}", "a.json", 3); }),
             contains("line 2") && contains("limit of 3 values"));
  CHECK_THAT(refusal([] { parse_json(std::string(100'000, '['), "a.json", 1000); }),
             contains("nested deeper"));
  CHECK_THAT(refusal([] { number_in("step_s\n" + std::string(limits::table_cells, ',')); }),
             contains("limit of 16,000,000 cells"));

  const ScratchFolder folder;
  const std::string file = folder.write("a.log", std::string(11, '\n'));
  CHECK(read_text(file, 11 * limits::bytes_per_line).size() == 11);
  CHECK_THAT(refusal([&] { read_text(file, 10 * limits::bytes_per_line); }), contains("limit of 10 lines"));
}

TEST_CASE("Python's Infinity is read as text, and never as a number", "[json]") {
  CHECK(parse_json("[0.0, Infinity]", "a config") == Json{0.0, "Infinity"});
}

TEST_CASE("a result with a NaN is never written", "[json]") {
  CHECK_THAT(refusal<std::logic_error>([] { json_text({{"mfu", std::nan("")}}); }), contains("mfu"));
}

TEST_CASE("tables are read as spreadsheets save them", "[table]") {
  CHECK(number_in("id,step_s\na,1.5\n") == 1.5);
  CHECK(number_in("My runs\n\nID;Step S\n;\na;1,5\n") == 1.5);
  CHECK(number_in("id\tstep_s\n\"a\t\"\"b\"\t\"1,234.5\"") == 1234.5);
  CHECK(number_in("id;step_s\na;1.234\nb;0,5\n") == 1234);
}

TEST_CASE("every row under a title is read, however long the table is", "[table]") {
  // The header is looked for in the first MiB, which the longer table exceeds.
  const size_t rows = GENERATE(3, 1100);
  const std::string row = std::string(1000, 'x') + ",7\n";
  const Table table("Title\nname,count\n" + join(std::vector(rows, row), ""), "long.csv", {"count"});
  REQUIRE(table.rows().size() == rows);
  CHECK(table.number(table.rows().back(), "count") == 7);
}

TEST_CASE("a cell that only starts with quoted words does not swallow the rows below", "[table]") {
  CHECK(number_in("id,step_s\n\"big\" run,1.5\n\"a\",2\n") == 1.5);
}

TEST_CASE("a table that is ambiguous or broken is refused with its line", "[table]") {
  CHECK_THAT(refusal([] { number_in("id;step_s\na;1,234\n"); }), contains("line 2") && contains("1234"));
  CHECK_THAT(refusal([] { number_in("id,step_s\n\na,1,5\n"); }), contains("line 3"));
  CHECK_THAT(refusal([] { number_in("id,step_s\na,fast\n"); }), contains("not a number"));
  CHECK_THAT(refusal([] { number_in("id,step_s\n\"a,1\n"); }), contains("never closed"));
  CHECK_THAT(refusal([] { number_in("id,time\na,1\n"); }), contains("missing: step_s"));
}

TEST_CASE("text in a written table stays text", "[table]") {
  CHECK(csv_line({"=1+1", "-2.5", "a,\"b\"", "@x"}) == "'=1+1,-2.5,\"a,\"\"b\"\"\",'@x\n");
}

TEST_CASE("files past the limit, and writes that fail, are reported", "[files]") {
  const ScratchFolder folder;
  CHECK_THAT(refusal([&] { read_bytes(folder.write("big", "12345"), 4); }), contains("limit"));
  CHECK_THAT(refusal([] { read_bytes("/dev/zero", 1000); }), contains("limit"));
  CHECK_THAT(refusal([&] { prepare_folder(folder.write("file", "") + "/below"); }), contains("cannot write"));
  CHECK_THAT(refusal<RunError>([] { write_file("/dev/full", "x"); }), contains("No space left"));
}

TEST_CASE("a full disk leaves an earlier result as it was, and no part of the new one", "[files]") {
  const ScratchFolder folder;
  const std::string earlier = folder.write("links.csv", "earlier");
  CHECK_THAT(refusal<RunError>([&] {
               write_files({{earlier, "later"}, {"/dev/full", "later"}});
             }),
             contains("No space left"));
  CHECK(read_bytes(earlier) == "earlier");
  CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) == 1);
}

}  // namespace
}  // namespace lockstep::test
