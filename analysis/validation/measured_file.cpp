#include "analysis/validation/measured_file.hpp"

#include "analysis/validation/measured_table.hpp"
#include "analysis/validation/nccl_log.hpp"
#include "common/input/files.hpp"

namespace lockstep::analysis {

std::vector<Measurement> read_measured_file(const std::string& path, const Surroundings& surroundings,
                                            Warnings& warnings) {
  const std::string text = read_text(path);
  return is_nccl_log(text) ? read_nccl_log(text, path, surroundings, warnings)
                           : read_measured_table(text, path, surroundings, warnings);
}

}  // namespace lockstep::analysis
