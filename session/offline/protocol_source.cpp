#include <unistd.h>

#include <iostream>

#include "projection/automata/render.hpp"
#include "projection/conformance/verify.hpp"
#include "projection/scribble/print.hpp"
#include "projection/synthesis/go_names.hpp"
#include "projection/synthesis/synth.hpp"
#include "session/models.hpp"
#include "session/offline/protocol.hpp"
#include "session/output/console.hpp"
#include "session/output/output.hpp"
#include "static/fragments/ignore.hpp"
#include "static/go/source.hpp"

namespace chanwatch {
namespace {

ir::Program load(const std::string& package, const ProtocolOptions& options) {
  SourceRequest request{.pattern = package};
  if (!options.tags.empty()) {
    request.settings["-tags"] = options.tags;
  }
  ir::Program program = load_source(frontend_path(), request, console::progress);
  console::progress("finding channel aliases");
  return program;
}

}  // namespace

int verify_command(const protocol::Protocol& whole, const ProtocolOptions& options) {
  const protocol::Contract contract = bind_contract(whole, options.bindings);
  refuse_shared_files({{"the protocol", options.file}}, {{"--json", options.json}});
  Output output(STDOUT_FILENO, "protocol", {.json = options.json, .gate = options.gate});
  const ir::Program program = load(options.source, options);
  role::Operations operations(program);
  CheckReport report = protocol::verify(whole, contract, operations, options.most_states);
  console::clear_progress();
  output.begin(0, wall_offset_at(0));
  CheckSummary& summary = report.summary;
  Ignores ignores;
  for (Finding& finding : report.findings) {
    finding.ignored = ignores.reason_for(finding.site);
    finding.ignored = finding.ignored ? finding.ignored : reason_to_suppress(options.gate.suppressions, finding);
    summary.ignored += finding.ignored ? 1 : 0;
    output.write(finding);
  }
  summary.findings -= summary.ignored;
  output.conclude(summary, {});
  return summary.findings > 0  ? status::findings
         : output.failed()     ? status::failed
         : summary.unknown > 0 ? status::inconclusive
                               : status::clean;
}

int synth_command(const ProtocolOptions& options) {
  const std::string& given = options.bindings.name;
  if (!protocol::has_only(given, "") || (!given.empty() && std::isdigit(given.front()) != 0)) {
    throw Error(given + " cannot name a protocol", "give --name a word such as TwoBuyer");
  }
  const ir::Program program = load(options.file, options);
  role::Operations operations(program);
  const std::string last = program.name.substr(program.name.rfind('/') + 1);
  const std::string name =
      !given.empty() ? given : protocol::GoScope{}.exported(protocol::has_only(last, ".-") ? last : "inferred");
  const auto [graph, scribble] = protocol::synthesise(operations, name, options.bindings.roles, options.most_states);
  console::clear_progress();
  if (options.format == "dot") {
    write_dot(std::cout, {{name, protocol::endpoint_of(graph.protocol, std::nullopt)}});
  } else {
    std::cout << scribble;
  }
  if (scribble.empty()) {
    console::note("Scribble cannot express this program: " + graph.obstacle +
                  (options.format == "dot" || graph.protocol.roles.empty()
                       ? ""
                       : "\n  help: --format dot draws its graph, and --role picks fewer goroutines"));
  }
  return scribble.empty() ? status::findings : status::clean;
}

}  // namespace chanwatch
