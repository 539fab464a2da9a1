// The largest machine of one design that a budget buys.
#pragma once

#include "analysis/scenario/source.hpp"
#include "analysis/sweep/purchase.hpp"
#include "platforms/capital.hpp"

namespace lockstep::analysis {

struct BoughtMachine {
  int gpus = 0;
  platforms::Capital capital;
};

/// In whole scale-up domains. Throws InputError if the purchase's limits allow none.
BoughtMachine largest_machine(ScenarioSource source, const Purchase& purchase, Warnings& warnings);

}  // namespace lockstep::analysis
