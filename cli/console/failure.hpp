// How a command's failure reaches the user: a message, an exit status and, under --json, an object.
#pragma once

#include <exception>
#include <memory>
#include <string>

#include "common/errors.hpp"
#include "common/input/json.hpp"

namespace lockstep::cli {

enum Status { Done = 0, CannotFinish = 1, BadInput = 2 };

/// A failure that still has fields to report. Under --json they share one object with the error.
class FailureWithFields : public RunError {
 public:
  FailureWithFields(const std::string& message, const Json& fields);

  const Json& fields() const { return *fields_; }

 private:
  std::shared_ptr<const Json> fields_;
};

/// The message goes to standard error, and with `json` also to standard output.
Status report_failure(const std::exception& error, bool json);

}  // namespace lockstep::cli
