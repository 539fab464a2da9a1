// The file that nccl-tests writes with -J, in versions 1 to 3.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "analysis/validation/nccl_tests.hpp"
#include "common/errors.hpp"
#include "common/input/json.hpp"
#include "common/input/json_lines.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {
namespace {

/// Throws an InputError without a place.
double number_at(const Json& object, const char* pointer, double most = 1e18) {
  const Json::json_pointer place(pointer);
  if (!object.contains(place) || !object[place].is_number() || object[place] < 0 || object[place] > most) {
    throw InputError(fmt::format(
        "{} is missing or is no usable number; give the file as the test wrote it, without -C", pointer + 1));
  }
  return object[place];
}

std::string text_at(const Json& object, const char* pointer) {
  const Json::json_pointer place(pointer);
  return object.contains(place) && object[place].is_string() ? object[place].get<std::string>() : "";
}

}  // namespace

NcclTest parse_nccl_json(std::string_view text, const std::string& name) {
  const Json file = parse_json(text, name);
  NcclTest test{.line = 1, .program = nccl_program_in(text_at(file, "/args/0"), "_perf").value_or("")};
  if (test.program.empty() || !file.contains("results") || !file["results"].is_array() ||
      file["results"].empty()) {
    throw InputError(fmt::format(
        "{}: expected what nccl-tests writes with -J, with the program in args, and results", name));
  }
  // Finding a row's line reads the text from the top.
  constexpr size_t most_rows = 1000;
  if (file["results"].size() > most_rows) {
    throw InputError(fmt::format("{}: it has more than {} results; give one cycle of sizes", name,
                                 with_commas(most_rows)));
  }
  at_place(name + ": config.devices", [&] {
    const Json::json_pointer devices("/config/devices");
    for (const Json& device : file.contains(devices) ? file[devices] : Json()) {
      const auto small = [&](const char* pointer) {
        return static_cast<int>(number_at(device, pointer, limits::gpus - 1));
      };
      test.ranks.push_back({small("/rank"), device.contains("group") ? small("/group") : 0,
                            text_at(device, "/hostname"), small("/device")});
      ++test.ranks_on_host[test.ranks.back().host];
      test.device = text_at(device, "/device_info");
    }
  });
  for (size_t index = 0; const Json& row : file["results"]) {
    const auto line = static_cast<int>(line_of_item(text, "results", index++));
    at_place(fmt::format("{}, line {}", name, line), [&] {
      test.add_row({line, Bytes{number_at(row, "/size")},
                    std::max(number_at(row, "/out_of_place/time"), 1e-6) * microsecond},
                   {number_at(row, "/out_of_place/alg_bw"), number_at(row, "/out_of_place/bus_bw")},
                   number_at(row, "/count"), text_at(row, "/type"));
    });
  }
  return test;
}

}  // namespace lockstep::analysis
