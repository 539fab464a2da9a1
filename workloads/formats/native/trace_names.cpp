#include "workloads/formats/native/trace_names.hpp"

#include <fmt/format.h>

#include "common/errors.hpp"
#include "common/text.hpp"

namespace lockstep::workloads {

void NameList::add(const std::string& name) {
  if (!indices_.emplace(name, static_cast<int>(names_.size())).second) {
    throw InputError(fmt::format("two {}s are named {}; rename one", kind_, quote(name)));
  }
  names_.push_back(name);
}

void NameList::add_distinct(const std::string& name) {
  std::string distinct = name;
  while (indices_.contains(distinct)) {
    distinct += fmt::format(" #{}", names_.size());
  }
  add(distinct);
}

int NameList::index_of(const std::string& name) {
  if (const auto found = indices_.find(name); found != indices_.end()) {
    return found->second;
  }
  if (closed_) {
    const std::string advice =
        names_.empty() ? fmt::format("declare it under \"{}s\"", kind_) : suggest(name, names_);
    throw InputError(fmt::format("no {} is named {}; {}", kind_, quote(name), advice));
  }
  add(name);
  return static_cast<int>(names_.size()) - 1;
}

TraceNames names_in(const Trace& trace) {
  TraceNames names;
  for (const Block& block : trace.blocks) {
    names.blocks.add_distinct(block.name);
  }
  for (const Communicator& communicator : trace.communicators) {
    names.communicators.add_distinct(communicator.name);
  }
  for (const std::string& stream : trace.streams) {
    names.streams.add_distinct(stream);
  }
  for (const std::string& event : trace.events) {
    names.events.add_distinct(event);
  }
  for (const Load& load : trace.loads) {
    names.loads.add_distinct(load.name);
  }
  return names;
}

}  // namespace lockstep::workloads
