#include "workloads/plan/trace_builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "common/names.hpp"

namespace lockstep::workloads {
namespace {

int find_or_add(std::vector<std::string>& names, std::string_view name) {
  const auto index = std::find(names.begin(), names.end(), name) - names.begin();
  if (index == std::ssize(names)) {
    names.emplace_back(name);
  }
  return static_cast<int>(index);
}

template <class Item>
int append(std::vector<Item>& items, Item item) {
  items.push_back(std::move(item));
  return static_cast<int>(items.size()) - 1;
}

}  // namespace

int TraceBuilder::communicator(Group group) {
  if (!communicators_.contains(group)) {
    communicators_[group] = append(trace_.communicators, communicator_of(plan_, group));
  }
  return communicators_[group];
}

int TraceBuilder::stream(std::string_view name) {
  return find_or_add(trace_.streams, name);
}

int TraceBuilder::event(std::string_view name) {
  return find_or_add(trace_.events, name);
}

int TraceBuilder::add(Load load) {
  return append(trace_.loads, std::move(load));
}

int TraceBuilder::add(Block block) {
  std::vector<int>& namesakes = blocks_by_name_[block.name];
  for (const int index : namesakes) {
    if (trace_.blocks[index].operations == block.operations) {
      return index;
    }
  }
  if (!namesakes.empty()) {
    block.name += fmt::format(" ({})", namesakes.size() + 1);
  }
  return namesakes.emplace_back(append(trace_.blocks, std::move(block)));
}

Trace TraceBuilder::finish(const std::vector<int>& program_of_stage) && {
  for (const int stage : stage_of_each_rank(plan_)) {
    trace_.program_of_rank.push_back(program_of_stage[stage]);
  }
  return std::move(trace_);
}

void BlockBuilder::compute(std::string name, const Kernel& kernel, Purpose purpose, std::optional<int> load) {
  add_to_main({.name = std::move(name), .action = Compute{kernel, load}, .purpose = purpose});
}

void BlockBuilder::run(const Transfer& transfer) {
  if (has_peers(transfer.group)) {
    add_to_main(operation_for(transfer));
  }
}

void BlockBuilder::call(std::string name, int block) {
  settle_waits();
  latest_on_main_.reset();
  if (!block_.operations.empty() && block_.operations.back().name == name) {
    auto* previous = std::get_if<Call>(&block_.operations.back().action);
    if (previous != nullptr && previous->block == block) {
      ++previous->times;
      return;
    }
  }
  block_.operations.push_back({.name = std::move(name), .action = Call{block}});
}

void BlockBuilder::start(const Transfer& transfer, std::string_view stream, std::string_view event) {
  if (has_peers(transfer.group)) {
    Operation operation = operation_for(transfer);
    operation.signals = trace_.event(event.empty() ? stream : event);
    add_beside_main(std::move(operation), stream);
  }
}

void BlockBuilder::start(std::string name, HostCopy copy, Purpose purpose, std::string_view stream,
                         std::string_view event) {
  add_beside_main({.name = std::move(name),
                   .action = Compute{copy},
                   .purpose = purpose,
                   .signals = trace_.event(event.empty() ? stream : event)},
                  stream);
}

void BlockBuilder::copy(std::span<const Operation> operations) {
  settle_waits();
  latest_on_main_.reset();
  block_.operations.insert(block_.operations.end(), operations.begin(), operations.end());
}

void BlockBuilder::wait(std::string_view event) {
  const int index = trace_.event(event);
  if (std::find(waits_.begin(), waits_.end(), index) == waits_.end()) {
    waits_.push_back(index);
  }
}

void BlockBuilder::send(std::string name, Group pairs, Bytes bytes, bool blocking) {
  Operation operation = {
      .name = std::move(name), .action = Send{trace_.communicator(pairs), bytes}, .purpose = Purpose::Pp};
  if (blocking) {
    add_to_main(std::move(operation));
  } else {
    add_beside_main(std::move(operation), "to " + name_of(pairs));
  }
}

void BlockBuilder::receive(std::string name, Group pairs, Bytes bytes) {
  const std::string stream = "from " + name_of(reverse_of(pairs));
  block_.operations.push_back({.name = std::move(name),
                               .action = Receive{trace_.communicator(pairs), bytes},
                               .purpose = Purpose::Pp,
                               .stream = trace_.stream(stream),
                               .signals = trace_.event(stream)});
  wait(stream);
}

int BlockBuilder::finish() && {
  settle_waits();
  return trace_.add(std::move(block_));
}

Operation BlockBuilder::operation_for(const Transfer& transfer) {
  return {.name = transfer.name,
          .action = Collective{transfer.kind, trace_.communicator(transfer.group), transfer.bytes,
                               transfer.received_load, transfer.sent_load, transfer.routing, transfer.every},
          .purpose = transfer.purpose};
}

void BlockBuilder::add_to_main(Operation operation) {
  operation.after = std::exchange(waits_, {});
  latest_on_main_ = block_.operations.size();
  block_.operations.push_back(std::move(operation));
}

void BlockBuilder::add_beside_main(Operation operation, std::string_view stream) {
  settle_waits();
  if (!latest_on_main_) {
    add_to_main({.name = "ready"});
  }
  const int progress = trace_.event("main");
  block_.operations[*latest_on_main_].signals = progress;
  operation.stream = trace_.stream(stream);
  operation.after = {progress};
  block_.operations.push_back(std::move(operation));
}

void BlockBuilder::settle_waits() {
  if (!waits_.empty()) {
    add_to_main({.name = "wait"});
  }
}

}  // namespace lockstep::workloads
