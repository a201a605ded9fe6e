#pragma once

#include <map>
#include <string>
#include <vector>

#include "bench/calibration.hpp"

namespace gridgemm::detail {

/// Where a figure comes from. Each is a table of the file.
enum class Provenance { measured, data_sheet, assumed };

/// A machine, as a TOML file describes it.
struct MachineFile {
  bool gpu = true;
  Machine machine;  ///< but its host_memory is a whole node's, as a job need not use all of a node's workers
  std::map<std::string, Provenance> sources;  ///< by key; a figure that is absent is a typical one
};

/// What a file with no figures describes.
MachineFile typical_machine_file(bool gpu);

MachineFile calibrated_machine_file(const Calibration& calibration, const Context& context);

/// Throws bad input, naming `path` and the line.
MachineFile parse_machine_file(const std::string& text, const std::string& path);

/// A figure that a file leaves out, and the typical value that stands in for it.
struct DefaultFigure {
  std::string key;
  std::string value;  ///< with its unit
  bool operator==(const DefaultFigure&) const = default;
};

std::vector<DefaultFigure> default_figures(MachineFile file);

/// With one figure multiplied by `factor`. A count stays at least 1.
MachineFile with_scaled_figure(MachineFile file, const std::string& key, double factor);

/// Every figure, with a comment on its meaning. `title` is one line.
std::string format_machine_file(const MachineFile& file, const std::string& title);

}  // namespace gridgemm::detail
