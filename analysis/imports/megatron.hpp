// Megatron-LM's settings, by the names that its argument parser gives them. NeMo and Megatron-Bridge are
// built on it, so their files are renamed to these. The defaults are those of Megatron Core 0.14 to 0.19.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/imports/draft.hpp"
#include "analysis/shell/gaps.hpp"
#include "common/units.hpp"

namespace lockstep::analysis {

/// States the model, the plan and the training job. The cluster's size should have been stated.
void read_megatron(const FrameworkSettings& settings, Draft& draft);

/// Parts of that.
void read_megatron_model(const FrameworkSettings& settings, Draft& draft);
void read_megatron_stages(const FrameworkSettings& settings, Draft& draft);

/// A shell script or an sbatch file that launches Megatron, or its arguments alone.
void read_megatron_script(const std::string& text, const std::string& path, Draft& draft);

/// `place_of` gives the place of an argument from its flag and its first value.
FrameworkSettings megatron_arguments(
    const std::vector<std::string>& words, const shell::Gaps& gaps, const std::string& file,
    const std::function<std::string(const std::string&, const std::string&)>& place_of, Warnings& warnings);

bool is_megatron_log(std::string_view text);

/// Returns the times of the log's iterations at the full batch. The first is left out, since it includes the
/// start.
std::vector<Seconds> read_megatron_log(std::string_view text, const std::string& path, Draft& draft);

/// A list as Megatron lets it be written, such as "([0]*3+[1]*58)".
std::vector<int> megatron_pattern(const FrameworkSettings& settings, const std::string& name);

}  // namespace lockstep::analysis
