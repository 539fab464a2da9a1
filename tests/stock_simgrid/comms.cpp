// Sends messages as SimGrid's own s4u::Comm, with no code of Lockstep's, and prints when each one ends.
//
//   stock_comms PLATFORM.xml "START BYTES HIGHEST_RATE"...
//
// Message i goes from the host "from<i>" to the host "to<i>".
#include <xbt/log.h>

#include <cstdio>
#include <simgrid/s4u.hpp>
#include <sstream>
#include <string>
#include <vector>

int main(int argc, char** argv) {
  namespace s4u = simgrid::s4u;
  s4u::Engine engine("stock");
  xbt_log_control_set("root.thresh:warning");
  // Plain max-min sharing, without TCP's corrections.
  s4u::Engine::set_config("network/model:CM02");
  s4u::Engine::set_config("network/crosstraffic:0");
  engine.load_platform(argv[1]);

  std::vector<double> ends(argc - 2);
  for (size_t index = 0; index < ends.size(); ++index) {
    s4u::Host* from = engine.host_by_name("from" + std::to_string(index));
    s4u::Host* to = engine.host_by_name("to" + std::to_string(index));
    s4u::Mailbox* mailbox = s4u::Mailbox::by_name(to->get_name());
    s4u::Actor::init("sender", from)->start([=] {
      double start = 0;
      double bytes = 0;
      double limit = 0;
      std::istringstream(argv[index + 2]) >> start >> bytes >> limit;
      s4u::this_actor::sleep_until(start);
      mailbox->put_init(&start, static_cast<std::uint64_t>(bytes))->set_rate(limit)->wait();
    });
    s4u::Actor::init("receiver", to)->start([=, &ends] {
      mailbox->get<double>();
      ends[index] = s4u::Engine::get_clock();
    });
  }
  engine.run();
  for (const double end : ends) {
    std::printf("%.17g\n", end);
  }
}
