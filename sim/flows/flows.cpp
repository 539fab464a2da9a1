// SimGrid's Comm objects take their links from a route between two hosts, each at weight one, and every
// completion scans all the others. A folded or bundled transfer needs real weights, and a large replay
// needs about a microsecond per transfer. So flows belong to a resource model of our own, which is SimGrid's
// way of extending its kernel: its engine advances the clock, and its solver sets the rates.
#include "sim/flows/flows.hpp"

#include <algorithm>
#include <bit>
#include <simgrid/kernel/resource/Model.hpp>
#include <utility>
#include <vector>

#include "common/random.hpp"
#include "sim/flows/agenda.hpp"
#include "sim/flows/earliest.hpp"
#include "sim/flows/engine.hpp"
#include "sim/flows/known_rates.hpp"
#include "sim/flows/shares.hpp"

namespace lockstep::sim {

/// While known rates serve, the seats are left as they were. So a flow may run without a seat, and its seat
/// may outlast it.
class Flows::Flow : public Seat {
 public:
  Route route;
  ByteRate limit;
  /// With the network to itself. Flows that differ only in a limit above this have the same known rates.
  double lone_pace = 0;
  Share share;
  std::function<void()> on_end;
  /// As KnownRates knows it.
  std::uint64_t key = 0;
  /// Its place among all flows, and among those that are running.
  size_t number = 0;
  size_t position = 0;
  bool seated = false;
  /// Its seat lacks its present share, or it has none.
  bool unsettled = false;
  size_t position_unsettled = 0;

  double start = 0;
  /// It had `left` to go at `since`, and has run at `pace` from then on.
  double left = 0;
  double since = 0;
  double pace = 0;
};

class Flows::Model : public simgrid::kernel::resource::Model {
 public:
  explicit Model(double last_share)
      : simgrid::kernel::resource::Model("flows"), loan_(*this), last_share_(last_share) {}

  Flow& start(Route route, Bytes size, ByteRate limit, Share share, std::function<void()> on_end) {
    if (unused_.empty()) {
      flows_.push_back(std::make_unique<Flow>());
      flows_.back()->number = flows_.size() - 1;
      unused_.push_back(flows_.back().get());
    }
    Flow& flow = *unused_.back();
    unused_.pop_back();
    flow.route = route;
    flow.limit = limit;
    const Use& tightest = route.held.front();
    flow.lone_pace = std::min(limit.value, shares.occupancy.links[tightest.link].capacity / tightest.weight);
    flow.on_end = std::move(on_end);
    flow.key = 0;
    flow.start = now;
    flow.left = size.value;
    flow.pace = 0;
    flow.position = running_.size();
    running_.push_back(&flow);
    // A route without an identity makes every set that it is in a new one.
    flow.route.identity = route.identity != 0 ? route.identity : mix(++anonymous_routes_);
    take_share(flow, std::move(share));
    return flow;
  }

  void take_share(Flow& flow, Share share) {
    flow.share = std::move(share);
    std::uint64_t key = mix(flow.route.identity, std::bit_cast<std::uint64_t>(flow.lone_pace));
    key = mix(key ^ std::bit_cast<std::uint64_t>(flow.share.weight));
    for (const int link : flow.share.paused_by) {
      key = mix(key, link);
    }
    set_ += key - std::exchange(flow.key, key);
    has_changed_ = true;
    if (!std::exchange(flow.unsettled, true)) {
      flow.position_unsettled = unsettled_.size();
      unsettled_.push_back(&flow);
    }
  }

  double next_occurring_event(double /*clock*/) override {
    if (before_moving_on) {
      before_moving_on();
    }
    if (std::exchange(has_changed_, false)) {
      set_paces();
    }
    if (running_.empty() && agenda.empty()) {
      solve();
      return -1;
    }
    return std::max(0.0, std::min(ends_.time(), agenda.empty() ? Earliest::never : agenda.next_time()) - now);
  }

  /// Does what is due, allowing for the rounding of the clock's last step.
  void update_actions_state(double clock, double /*delta*/) override {
    now = clock;
    if (is_fresh_ && now - solved_at_ > shortest_lasting_s) {
      remember();
    }
    const double due = now + std::max(1e-13, now * 1e-15);
    while (ends_.time() != Earliest::never) {
      Flow& flow = *flows_[ends_.place()];
      if (ends_.time() > due + last_share_ * (now - flow.start)) {
        break;
      }
      arrival = ends_.time() <= due ? now : ends_.time();
      end(flow);
    }
    while (!agenda.empty() && agenda.next_time() <= due) {
      agenda.take_next()();
    }
  }

  double now = 0;
  double arrival = 0;
  Agenda agenda;
  std::function<void()> before_moving_on;
  Shares shares;

 private:
  /// Seats that have not yet lasted must not be left as they are, or they would count toward the peaks.
  void set_paces() {
    const bool may_recall = !is_fresh_ && known_.is_worth_asking(running_.size());
    const std::span<const KnownRates::Rate> known = may_recall ? known_.find(set_) : decltype(known){};
    if (!may_recall || known.size() != running_.size()) {
      solve();
      return;
    }
    for (Flow* flow : running_) {
      set_pace(*flow, KnownRates::rate_of(flow->key, known));
    }
    has_recalled_ = true;
  }

  void solve() {
    for (Flow* flow : departed_) {
      shares.unseat(*flow, now);
      flow->seated = false;
      unused_.push_back(flow);
    }
    departed_.clear();
    std::erase(unsettled_, nullptr);
    size_t links = 0;
    for (Flow* flow : unsettled_) {
      links += flow->route.held.size() + flow->route.watched.size();
      if (std::exchange(flow->seated, true)) {
        shares.change_share(*flow, flow->share, now);
      } else {
        shares.seat(*flow, flow->route, flow->limit, flow->share, now);
      }
      flow->unsettled = false;
    }
    unsettled_.clear();
    known_.note_solution(links, shares.solve(now));
    for (Occupant* moved : shares.occupancy.moved) {
      if (auto& flow = static_cast<Flow&>(*moved); flow.seated) {
        set_pace(flow, flow.rate);
      }
    }
    shares.occupancy.moved.clear();
    if (std::exchange(has_recalled_, false)) {
      std::ranges::for_each(running_, [&](Flow* flow) { set_pace(*flow, flow->rate); });
    }
    is_fresh_ = true;
    solved_at_ = now;
  }

  void remember() {
    is_fresh_ = false;
    if (known_.is_worth_asking(running_.size()) && known_.has_room()) {
      rates_.clear();
      for (const Flow* flow : running_) {
        rates_.push_back({flow->key, flow->pace});
      }
      known_.add(set_, rates_);
    }
  }

  void set_pace(Flow& flow, double pace) {
    if (pace != flow.pace) {
      flow.left = std::max(0.0, flow.left - flow.pace * (now - flow.since));
      flow.since = now;
      flow.pace = pace;
      ends_.set(flow.number, now + flow.left / pace);
    }
  }

  void end(Flow& flow) {
    set_ -= flow.key;
    has_changed_ = true;
    running_.back()->position = flow.position;
    running_[flow.position] = running_.back();
    running_.pop_back();
    ends_.set(flow.number, Earliest::never);
    if (std::exchange(flow.unsettled, false)) {
      unsettled_[flow.position_unsettled] = nullptr;
    }
    (flow.seated ? departed_ : unused_).push_back(&flow);
    std::exchange(flow.on_end, {})();
  }

  EngineLoan loan_;
  double last_share_;
  std::vector<std::unique_ptr<Flow>> flows_;
  std::vector<Flow*> running_;
  /// Null where one has ended.
  std::vector<Flow*> unsettled_;
  /// They have ended, but are still seated.
  std::vector<Flow*> departed_;
  std::vector<Flow*> unused_;
  /// By place in `flows_`.
  Earliest ends_;

  KnownRates known_;
  /// The sum of the running flows' keys.
  std::uint64_t set_ = 0;
  std::uint64_t anonymous_routes_ = 0;
  bool has_changed_ = false;
  /// Some paces have come from known rates since the seats were last solved.
  bool has_recalled_ = false;
  /// The last solution has not yet lasted.
  bool is_fresh_ = false;
  double solved_at_ = 0;
  /// Scratch space for `remember`.
  std::vector<KnownRates::Rate> rates_;
};

Flows::Flows(double last_share) : model_(std::make_unique<Model>(last_share)) {}

Flows::~Flows() = default;

int Flows::add_link(ByteRate capacity) {
  model_->shares.occupancy.links.emplace_back().capacity = capacity.value;
  return static_cast<int>(model_->shares.occupancy.links.size()) - 1;
}

ByteRate Flows::capacity(int link) const {
  return {model_->shares.occupancy.links[link].capacity};
}

void Flows::start(Route route, Bytes size, ByteRate limit, std::function<void()> on_end) {
  start(route, size, limit, {}, std::move(on_end));
}

Flows::Flow* Flows::start(Route route, Bytes size, ByteRate limit, Share share,
                          std::function<void()> on_end) {
  return &model_->start(route, size, limit, std::move(share), std::move(on_end));
}

void Flows::change_share(Flow* flow, Share share) {
  if (share != flow->share) {
    model_->take_share(*flow, std::move(share));
  }
}

void Flows::before_moving_on(std::function<void()> action) {
  model_->before_moving_on = std::move(action);
}

void Flows::at(Seconds time, std::function<void()> action) {
  model_->agenda.add(std::max(time.value, model_->now), std::move(action));
}

void Flows::run() {
  EngineLoan::run();
}

Seconds Flows::now() const {
  return {model_->now};
}

Seconds Flows::arrival() const {
  return {model_->arrival};
}

ByteRate Flows::peak(int link) const {
  return {model_->shares.occupancy.links[link].peak};
}

}  // namespace lockstep::sim
