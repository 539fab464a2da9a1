#include "sim/flows/engine.hpp"

#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/NetZone.hpp>
#include <xbt/config.hpp>

// This one relies on the macros of the others.
#include <simgrid/version.h>

#include <csignal>
#include <stdexcept>

#include "sim/flows/simgrid_internals.hpp"

namespace lockstep::sim {

namespace {

namespace resource = simgrid::kernel::resource;
using simgrid::s4u::Engine;

/// SimGrid would replace the program's signal handlers with its own.
Engine& engine() {
  static Engine* const instance = [] {
    simgrid_internals::check_version();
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

EngineLoan::EngineLoan(resource::Model& model) {
  if (Relay::instance().running != nullptr) {
    throw std::logic_error("two simulations share SimGrid's one engine");
  }
  simgrid_internals::reset_clock();
  Relay::instance().running = &model;
}

EngineLoan::~EngineLoan() {
  Relay::instance().running = nullptr;
}

void EngineLoan::run() {
  engine().run();
}

}  // namespace lockstep::sim
