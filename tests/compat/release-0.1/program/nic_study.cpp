// How much does the NICs' speed matter to a scenario? Simulates it at three speeds, through the library.
#include <iostream>
#include <string>

#include "analysis/run.hpp"

int main(int argc, char** argv) {
  using namespace lockstep;
  if (argc != 2) {
    std::cerr << "Usage: nic_study TRAINING_SCENARIO.json\n";
    return 2;
  }
  try {
    auto source = analysis::ScenarioSource::from_file(argv[1]);
    for (const std::string speed : {"100Gb/s", "400Gb/s", "800Gb/s"}) {
      source.set("cluster.nic_bandwidth=" + speed);
      const analysis::RunResult result = analysis::run(analysis::resolve(source));
      std::cout << speed << ": " << pretty(result.step.value().time) << " a step\n";
    }
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
