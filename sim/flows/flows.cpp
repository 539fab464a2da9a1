// SimGrid's Comm objects take their links from a route between two hosts, each at weight one, and every
// completion scans all the others. A folded or bundled transfer needs real weights, and a large replay
// needs a microsecond per transfer. So flows are the actions of a resource model of our own, which is
// SimGrid's way of extending its kernel: its engine advances the clock, and its max-min solver and lazy
// updates set the rates.
#include "sim/flows/flows.hpp"

#include <simgrid/kernel/Timer.hpp>
#include <simgrid/kernel/resource/Action.hpp>
#include <simgrid/kernel/resource/Model.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/NetZone.hpp>
#include <xbt/config.hpp>

// This one relies on the macros of the others.
#include <simgrid/version.h>

#include <algorithm>
#include <csignal>
#include <stdexcept>
#include <utility>
#include <vector>

#include "sim/flows/simgrid_internals.hpp"

namespace lockstep::sim {

namespace {

namespace resource = simgrid::kernel::resource;
namespace internals = simgrid_internals;
using simgrid::kernel::timer::Timer;
using simgrid::s4u::Engine;

/// A process has one engine for life. SimGrid would replace the program's signal handlers with its own.
Engine& engine() {
  static Engine* const instance = [] {
    internals::check_version();
    struct sigaction interrupt {};
    sigaction(SIGINT, nullptr, &interrupt);
    auto* created = new Engine("lockstep");
    sigaction(SIGINT, &interrupt, nullptr);
    const bool renamed = SIMGRID_VERSION >= 33400;
    simgrid::config::set_value<double>(renamed ? "precision/work-amount" : "maxmin/precision", 1e-9);
    simgrid::config::set_value<double>(renamed ? "precision/timing" : "surf/precision", 1e-12);
#if SIMGRID_VERSION < 40000
    simgrid::s4u::create_full_zone("world");
#else
    created->get_netzone_root();
#endif
    return created;
  }();
  return *instance;
}

/// The engine cannot forget a model, so this one stands in for that of whichever simulation is running.
class Relay : public resource::Model {
 public:
  static Relay& instance() {
    static Relay* const relay = [] {
      const auto created = std::make_shared<Relay>();
      engine().add_model(created);
      return created.get();
    }();
    return *relay;
  }

  Relay() : resource::Model("lockstep") {}

  double next_occurring_event(double now) override { return running->next_occurring_event(now); }
  void update_actions_state(double now, double delta) override { running->update_actions_state(now, delta); }

  resource::Model* running = nullptr;
};

}  // namespace

struct SharedLink {
  ByteRate capacity;
  /// Made when a flow first holds the link.
  internals::Constraint* constraint = nullptr;
  double rate = 0;
  double peak = 0;
  /// When `rate` last changed.
  double since = 0;

  /// A rate counts toward the peak only once it has lasted: flows that follow each other may overlap by a
  /// rounding error.
  void change_rate(double change, double now) {
    constexpr double shortest_s = 1e-9;
    if (now - since > shortest_s) {
      peak = std::max(peak, rate);
    }
    since = now;
    rate += change;
  }
};

class Flows::Flow : public resource::Action {
 public:
  Flow(resource::Model* model, Route route, Bytes size, ByteRate limit, std::vector<SharedLink>& links,
       std::function<void()> on_end)
      : Action(model, size.value, false),
        route_(route),
        limit_(limit),
        links_(links),
        on_end_(std::move(on_end)) {
    set_last_update();
  }

  const Share& share() const { return share_; }

  /// Enters the flow in the solver, in place of what it was before.
  void take(Share share) {
    // Too little to use any of a link, but enough to be stopped with the link's other flows when it fills.
    constexpr double token_weight = 1e-14;
    share_ = std::move(share);
    internals::Solver& solver = *get_model()->get_maxmin_system();
    if (get_variable() != nullptr) {
      internals::remove_variable(solver, get_variable());
    }
    set_variable(internals::add_variable(solver, this, share_.weight, limit_.value,
                                         route_.held.size() + share_.paused_by.size()));
    const auto attach = [&](SharedLink& link, double weight) {
      if (link.constraint == nullptr) {
        link.constraint = internals::add_constraint(solver, link.capacity.value);
      }
      internals::attach(solver, get_variable(), link.constraint, weight);
    };
    for (const Use& use : route_.held) {
      attach(links_[use.link], use.weight);
    }
    for (const int link : share_.paused_by) {
      attach(links_[link], token_weight);
    }
  }

  /// SimGrid calls this after each solution that may have changed the flow's rate.
  void update_remains_lazy(double now) override {
    set_remains(std::max(0.0, get_remains_no_update() - get_last_value() * (now - get_last_update())));
    set_last_update();
    run_at(get_rate(), now);
  }

  /// Returns what is to happen next.
  std::function<void()> end(double now) {
    run_at(0, now);
    return std::move(on_end_);
  }

 private:
  void run_at(double rate, double now) {
    const double change = rate - get_last_value();
    if (change == 0) {
      return;
    }
    set_last_value(rate);
    for (const auto uses : {route_.held, route_.watched}) {
      for (const Flows::Use& use : uses) {
        links_[use.link].change_rate(use.weight * change, now);
      }
    }
  }

  Route route_;
  ByteRate limit_;
  Share share_;
  std::vector<SharedLink>& links_;
  std::function<void()> on_end_;
};

class Flows::Model : public resource::Model {
 public:
  explicit Model(double last_share) : resource::Model("flows"), last_share_(last_share) {
    if (Relay::instance().running != nullptr) {
      throw std::logic_error("two simulations share SimGrid's one engine");
    }
    set_update_algorithm(UpdateAlgo::LAZY);
    set_maxmin_system(internals::new_solver());
    internals::reset_clock();
    Relay::instance().running = this;
  }

  /// Discards whatever an exception left unfinished.
  ~Model() override {
    while (!get_started_action_set()->empty()) {
      get_started_action_set()->front().unref();
    }
    while (!simgrid::kernel::timer::kernel_timers().empty()) {
      simgrid::kernel::timer::kernel_timers().top().second->remove();
    }
    Relay::instance().running = nullptr;
  }

  double next_occurring_event(double now) override {
    if (before_moving_on) {
      before_moving_on();
    }
    return resource::Model::next_occurring_event(now);
  }

  /// Ends the flows that are due, allowing for the rounding of the clock's last step.
  void update_actions_state_lazy(double now, double /*delta*/) override {
    const double due = now + std::max(1e-13, now * 1e-15);
    resource::ActionHeap& heap = get_action_heap();
    while (!heap.empty() &&
           heap.top_date() <= due + last_share_ * (now - heap.top().second->get_start_time())) {
      arrival_ = heap.top_date() <= due ? now : heap.top_date();
      auto* flow = static_cast<Flow*>(heap.pop());
      const std::function<void()> on_end = flow->end(now);
      flow->unref();
      on_end();
    }
  }

  double arrival() const { return arrival_; }

  std::vector<SharedLink> links;
  std::function<void()> before_moving_on;

 private:
  double last_share_;
  double arrival_ = 0;
};

Flows::Flows(double last_share) : model_(std::make_unique<Model>(last_share)) {}

Flows::~Flows() = default;

int Flows::add_link(ByteRate capacity) {
  model_->links.push_back({capacity});
  return static_cast<int>(model_->links.size()) - 1;
}

void Flows::start(Route route, Bytes size, ByteRate limit, std::function<void()> on_end) {
  start(route, size, limit, {}, std::move(on_end));
}

Flows::Flow* Flows::start(Route route, Bytes size, ByteRate limit, Share share,
                          std::function<void()> on_end) {
  auto* flow = new Flow(model_.get(), route, size, limit, model_->links, std::move(on_end));
  flow->take(std::move(share));
  return flow;
}

void Flows::change_share(Flow* flow, Share share) {
  if (share != flow->share()) {
    flow->take(std::move(share));
  }
}

void Flows::before_moving_on(std::function<void()> action) {
  model_->before_moving_on = std::move(action);
}

void Flows::at(Seconds time, std::function<void()> action) {
  Timer::set(std::max(time.value, Engine::get_clock()), std::move(action));
}

void Flows::run() {
  engine().run();
}

Seconds Flows::now() const {
  return {Engine::get_clock()};
}

Seconds Flows::arrival() const {
  return {model_->arrival()};
}

ByteRate Flows::peak(int link) const {
  return {model_->links[link].peak};
}

}  // namespace lockstep::sim
