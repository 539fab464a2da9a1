// What a layer's passes cost relative to each other. Real schedulers measure that. A trace knows no hardware,
// so here it is reckoned from the FLOPs and the bytes that each pass moves.
#pragma once

#include "workloads/layers/layer.hpp"
#include "workloads/schedules/schedule.hpp"

namespace lockstep::workloads {

Proportions proportions_of(const LayerSteps& steps, const Plan& plan, const Batch& batch);

}  // namespace lockstep::workloads
