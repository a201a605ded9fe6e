#include "cli/launch.hpp"

#include <cstdio>

#include "platform/launch_diagnostics.hpp"
#include "platform/node.hpp"

namespace gridgemm::detail {

void bind_and_diagnose(Context& context, const Settings& settings) {
  context.bind_threads();
  const Command command = settings.command;
  const bool writes =
      command == Command::multiply || command == Command::generate || command == Command::calibrate;
  const std::string warning = warn_of_singletons(context.comm().size(), number_in_environment,
                                                 writes ? settings.product.result : settings.report);
  if (warning.empty()) return;
  context.description().notes.push_back(warning);
  std::fprintf(stderr, "gridgemm: WARNING: %s\n", warning.c_str());
}

}  // namespace gridgemm::detail
