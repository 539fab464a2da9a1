// How the cells of a measured table's row become the keys of a scenario.
#pragma once

#include "analysis/scenario/source.hpp"
#include "common/errors.hpp"
#include "common/input/table.hpp"

namespace lockstep::analysis {

enum class TableKind { Training, Collectives, Inference, Serving };

/// `base` with the row's cells set; an empty cell leaves its key alone.
ScenarioSource scenario_of_row(const Table& table, const Table::Row& row, TableKind kind,
                               ScenarioSource base);

/// Warns of each column that is neither a key, a label nor a measurement.
void warn_of_unknown_columns(const Table& table, TableKind kind, const std::string& name, Warnings& warnings);

}  // namespace lockstep::analysis
