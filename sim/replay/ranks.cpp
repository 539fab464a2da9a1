#include "sim/replay/ranks.hpp"

#include "sim/replay/job_runner.hpp"

namespace lockstep::sim {

Replay run_ranks(const ReplaySetup& setup, const Folding& folding, FoldedNetwork& network,
                 const ReplayOptions& options) {
  JobRunner runner(setup, folding, network, options, whole_of(setup.trace));
  runner.start_step({});
  network.run([&](int flow, Seconds end) { runner.end_transfer(flow, end); });
  return runner.result();
}

}  // namespace lockstep::sim
