#include "cli/console/failure.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <new>
#include <nlohmann/json.hpp>

#include "analysis/scenario/scenario.hpp"
#include "common/process/interruption.hpp"

namespace lockstep::cli {

namespace {

struct Failure {
  const char* kind;
  Status status;
  std::string message;
};

Failure failure_of(const std::exception& error) {
  if (dynamic_cast<const InputError*>(&error) != nullptr) {
    return {"input", BadInput, error.what()};
  }
  if (dynamic_cast<const Interrupted*>(&error) != nullptr) {
    return {"interrupted", CannotFinish, error.what()};
  }
  if (dynamic_cast<const RunError*>(&error) != nullptr) {
    return {"run", CannotFinish, error.what()};
  }
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) {
    return {"run", CannotFinish, "out of memory; simulate a smaller job, or allow the program more"};
  }
  return {"internal", CannotFinish, fmt::format("internal error, please report it: {}", error.what())};
}

}  // namespace

FailureWithFields::FailureWithFields(const std::string& message, const Json& fields)
    : RunError(message), fields_(std::make_shared<const Json>(fields)) {}

Status report_failure(const std::exception& error, bool json) {
  const Failure failure = failure_of(error);
  std::fputs(fmt::format("lockstep: {}\n", failure.message).c_str(), stderr);
  if (json) {
    const auto* with_fields = dynamic_cast<const FailureWithFields*>(&error);
    Json object = with_fields != nullptr ? with_fields->fields() : Json::object();
    object["format_version"] = analysis::format_version;
    object["error"] = {{"kind", failure.kind}, {"status", failure.status}, {"message", failure.message}};
    // Unchecked, since a closed standard output may be the very failure.
    std::fputs(json_text(object).c_str(), stdout);
  }
  return failure.status;
}

}  // namespace lockstep::cli
