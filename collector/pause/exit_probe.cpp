#include "collector/pause/exit_probe.hpp"

#include "collector/process/process.hpp"
#include "probes/objects.hpp"

namespace chanwatch {
namespace {

// These run once, so it does not matter that the kernel single-steps their first instruction.
std::vector<ProbePoint> ways_out(const GoBinary& binary) {
  std::vector<ProbePoint> points;
  for (const std::string_view name : {"runtime.exit", "runtime.racefini"}) {
    if (const CompiledFunction* function = binary.function_named(name)) points.push_back({name, function->entry});
  }
  if (points.empty()) refuse_runtime(binary, "runtime.exit is missing");
  return points;
}

}  // namespace

ExitProbe::ExitProbe(const Process& process) : ExitProbe(process, ways_out(process.binary())) {}

ExitProbe::ExitProbe(const Process& process, const std::vector<ProbePoint>& points)
    : probes_(process, {.object = exit_object()}, points, true) {
  for (const ProbePoint& point : points) {
    code_.push_back({process.loaded(point.pc), process.loaded(process.binary().function_at(point.pc)->end)});
  }
}

}  // namespace chanwatch
