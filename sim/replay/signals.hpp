// The signals between the streams of the replayed ranks. A rank raises thousands in a step, but few are
// awaited at any moment. So they are kept in pages, which are used again once their last wait is over.
#pragma once

#include <array>
#include <deque>
#include <vector>

#include "sim/replay/program.hpp"

namespace lockstep::sim {

struct Signal {
  static constexpr Seconds not_yet{-1};

  Seconds end = not_yet;
  /// As in the replay's Completion.
  Seconds busy;
  workloads::Purpose purpose{};
  bool crosses_sites = false;
  int first_waiting = Program::none;
};

class Signals {
 public:
  static constexpr unsigned page_size = 16;
  using Page = std::array<Signal, page_size>;

  /// Shared by all ranks.
  struct Pool {
    std::deque<Page> pages;
    std::vector<Page*> vacant;
  };

  Signals() = default;
  Signals(const Program& program, Pool& pool) : pool_(&pool), places_(program.signals / page_size + 1) {
    for (const int signal : program.waits) {
      ++places_[signal / page_size].waits_left;
    }
  }

  Signal& operator[](int signal) {
    Page*& page = places_[signal / page_size].page;
    if (page == nullptr && pool_->vacant.empty()) {
      page = &pool_->pages.emplace_back();
    } else if (page == nullptr) {
      page = pool_->vacant.back();
      pool_->vacant.pop_back();
      page->fill({});
    }
    return (*page)[signal % page_size];
  }

  void end_wait(int signal) {
    if (Place& place = places_[signal / page_size]; --place.waits_left == 0) {
      pool_->vacant.push_back(place.page);
    }
  }

 private:
  struct Place {
    Page* page = nullptr;
    int waits_left = 0;
  };

  Pool* pool_ = nullptr;
  std::vector<Place> places_;
};

}  // namespace lockstep::sim
