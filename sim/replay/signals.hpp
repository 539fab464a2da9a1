// The signals between the streams of the replayed ranks. A rank raises thousands in a step, but few are
// awaited at any moment. So they are kept in pages, which are used again once their last wait is over.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "sim/replay/program.hpp"

namespace lockstep::sim {

/// The end of a step on one clock, with what is needed to explain the main stream's wait for it.
struct Completion {
  Seconds end;
  /// For how long before `end` the rank's side streams were at work on it, rather than waiting for peers.
  Seconds busy;
  workloads::Purpose purpose{};
  /// A whole word, since padding would make this struct several times slower to copy.
  std::int32_t crosses_sites = 0;
};

class Signals {
 public:
  /// In place of the first lane that waits for a signal.
  static constexpr int raised = -2;

  /// Shared by all ranks that have the same number of clocks.
  struct Pool {
    std::vector<int> first_waiting;
    std::vector<Completion> ends;
    /// Pages, by their first entries.
    std::vector<int> vacant;
  };

  /// Valid until another is looked up that has not been raised.
  struct Signal {
    int& first_waiting;
    /// By clock.
    Completion* ends;
  };

  Signals() = default;
  Signals(const Program& program, size_t clocks, Pool& pool)
      : pool_(&pool), clocks_(clocks), pages_(program.signals / page_size + 1) {
    for (const unsigned signal : program.waits) {
      ++pages_[signal / page_size].waits_left;
    }
  }

  Signal operator[](unsigned signal) {
    int& first = pages_[signal / page_size].first;
    if (first == Program::none) {
      first = take_page();
    }
    const size_t entry = first + signal % page_size;
    return {pool_->first_waiting[entry], &pool_->ends[entry * clocks_]};
  }

  void end_wait(unsigned signal) {
    if (Page& page = pages_[signal / page_size]; --page.waits_left == 0) {
      pool_->vacant.push_back(page.first);
    }
  }

 private:
  static constexpr unsigned page_size = 16;

  struct Page {
    int first = Program::none;
    int waits_left = 0;
  };

  int take_page() {
    if (pool_->vacant.empty()) {
      pool_->vacant.push_back(static_cast<int>(pool_->first_waiting.size()));
      pool_->first_waiting.resize(pool_->first_waiting.size() + page_size);
      pool_->ends.resize(pool_->first_waiting.size() * clocks_);
    }
    const int first = pool_->vacant.back();
    pool_->vacant.pop_back();
    std::fill_n(&pool_->first_waiting[first], page_size, Program::none);
    return first;
  }

  Pool* pool_ = nullptr;
  size_t clocks_ = 1;
  std::vector<Page> pages_;
};

}  // namespace lockstep::sim
