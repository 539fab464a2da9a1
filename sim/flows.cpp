// SimGrid's Comm objects take their links from a route between two hosts, each at weight one, and every
// completion scans all the others. A folded or bundled transfer needs real weights, and a large replay
// needs a microsecond per transfer. So flows are the actions of a resource model of our own, which is
// SimGrid's way of extending its kernel: its engine advances the clock, and its max-min solver and lazy
// updates set the rates.
#include "sim/flows.hpp"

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

// SimGrid's installed headers hand out this class and its library exports it, but its header is not
// installed. These members are the same in 3.32 and 4.0. None is virtual and no object is made here, so a
// change to them would fail to link rather than misbehave.
namespace simgrid::kernel::lmm {
class System {
 public:
  static System* build(std::string_view solver_name, bool selective_update);
  Constraint* constraint_new(resource::Resource* id, double bound_value);
  Variable* variable_new(resource::Action* id, double sharing_penalty, double bound, size_t constraints);
  void expand(Constraint* constraint, Variable* variable, double weight, bool force_creation);
};
}  // namespace simgrid::kernel::lmm

namespace lockstep::sim {

namespace {

namespace resource = simgrid::kernel::resource;
namespace lmm = simgrid::kernel::lmm;
using simgrid::kernel::timer::Timer;
using simgrid::s4u::Engine;

/// A process has one engine for life. SimGrid would replace the program's signal handlers with its own.
Engine& engine() {
  static Engine* const instance = [] {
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

struct SharedLink {
  ByteRate capacity;
  /// Made when a flow first holds the link.
  lmm::Constraint* constraint = nullptr;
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

class Flow : public resource::Action {
 public:
  Flow(resource::Model* model, Flows::Route route, Bytes size, std::vector<SharedLink>& links,
       std::function<void()> on_end)
      : Action(model, size.value, false), route_(route), links_(links), on_end_(std::move(on_end)) {
    set_last_update();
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

  Flows::Route route_;
  std::vector<SharedLink>& links_;
  std::function<void()> on_end_;
};

}  // namespace

class Flows::Model : public resource::Model {
 public:
  static Model& instance() {
    static Model* const model = [] {
      const auto created = std::make_shared<Model>();
      engine().add_model(created);
      return created.get();
    }();
    return *model;
  }

  Model() : resource::Model("lockstep") { set_update_algorithm(UpdateAlgo::LAZY); }

  void open(double last_share) {
    if (std::exchange(in_use_, true)) {
      throw std::logic_error("two simulations share SimGrid's one engine");
    }
    // SimGrid forgets a model's earlier solver without freeing it, and only a model's destructor can.
    resource::Model("spent").set_maxmin_system(get_maxmin_system());
    set_maxmin_system(lmm::System::build("maxmin", true));
    origin_ = Engine::get_clock();
    last_share_ = last_share;
  }

  /// Discards whatever an exception left unfinished.
  void close() {
    while (!get_started_action_set()->empty()) {
      get_started_action_set()->front().unref();
    }
    while (!simgrid::kernel::timer::kernel_timers().empty()) {
      simgrid::kernel::timer::kernel_timers().top().second->remove();
    }
    links = {};
    in_use_ = false;
  }

  void start(Route route, Bytes size, ByteRate limit, std::function<void()> on_end) {
    lmm::System& system = *get_maxmin_system();
    auto* flow = new Flow(this, route, size, links, std::move(on_end));
    flow->set_variable(system.variable_new(flow, 1, limit.value, route.held.size()));
    for (const Use& use : route.held) {
      SharedLink& link = links[use.link];
      if (link.constraint == nullptr) {
        link.constraint = system.constraint_new(nullptr, link.capacity.value);
      }
      system.expand(link.constraint, flow->get_variable(), use.weight, false);
    }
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

  double origin() const { return origin_; }
  double arrival() const { return arrival_; }

  std::vector<SharedLink> links;

 private:
  bool in_use_ = false;
  double origin_ = 0;
  double last_share_ = 0;
  double arrival_ = 0;
};

Flows::Flows(double last_share) : model_(Model::instance()) {
  model_.open(last_share);
}

Flows::~Flows() {
  model_.close();
}

int Flows::add_link(ByteRate capacity) {
  model_.links.push_back({capacity});
  return static_cast<int>(model_.links.size()) - 1;
}

void Flows::start(Route route, Bytes size, ByteRate limit, std::function<void()> on_end) {
  model_.start(route, size, limit, std::move(on_end));
}

void Flows::at(Seconds time, std::function<void()> action) {
  Timer::set(std::max(model_.origin() + time.value, Engine::get_clock()), std::move(action));
}

void Flows::run() {
  engine().run();
}

Seconds Flows::now() const {
  return {Engine::get_clock() - model_.origin()};
}

Seconds Flows::arrival() const {
  return {model_.arrival() - model_.origin()};
}

ByteRate Flows::peak(int link) const {
  return {model_.links[link].peak};
}

}  // namespace lockstep::sim
