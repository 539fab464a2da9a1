// A trace refers to its parts by index, and its files by name. These lists translate.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "workloads/trace/trace.hpp"

namespace lockstep::workloads {

/// Distinct names, numbered in the order in which they were added.
class NameList {
 public:
  /// `kind` is what the names are of, for messages: "block".
  explicit NameList(const char* kind) : kind_(kind) {}

  /// Throws InputError if the name is there already.
  void add(const std::string& name);

  /// Adds the name, with a number after it if it is there already.
  void add_distinct(const std::string& name);

  /// From now on `index_of` refuses a name that is not there, instead of adding it.
  void close() { closed_ = true; }

  int index_of(const std::string& name);
  const std::string& operator[](int index) const { return names_[index]; }
  const std::vector<std::string>& all() const { return names_; }

 private:
  const char* kind_;
  bool closed_ = false;
  std::vector<std::string> names_;
  std::unordered_map<std::string, int> indices_;
};

struct TraceNames {
  NameList blocks{"block"};
  NameList communicators{"communicator"};
  NameList streams{"stream"};
  NameList events{"event"};
  NameList loads{"load"};
};

TraceNames names_in(const Trace& trace);

}  // namespace lockstep::workloads
