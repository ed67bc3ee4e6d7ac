#include "tools/cli/examples.hpp"

#include <map>

namespace chanwatch {

std::string_view examples_of(std::string_view command) {
  static const std::map<std::string_view, std::string_view> examples{
      {"run",
       "  chanwatch run --src . -- ./service -port 8080\n"
       "  go test -exec 'chanwatch run --settle 1s' ./..."},
      {"attach",
       "  chanwatch attach 4242 --model service.model --metrics 9464\n"
       "  chanwatch attach 4242 --duration 10m --baseline stable.jsonl"},
      {"watch",
       "  chanwatch watch --cgroup system.slice --models /var/lib/models --metrics 9464\n"
       "  chanwatch watch --exe '/opt/shop/*' --record-last 4MiB --record-dir traces"},
      {"scan",
       "  chanwatch scan 4242 --record stuck.trace\n"
       "  chanwatch scan --core core.4242 --exe ./service --src .\n"
       "  chanwatch scan --dump service.log"},
      {"replay",
       "  chanwatch replay incident.trace --src . --html incident.html\n"
       "  chanwatch replay incident.trace --until 1m30s"},
      {"infer", "  chanwatch infer ./cmd/service --exe bin/service -o service.model"},
      {"project",
       "  chanwatch project . --entry worker\n"
       "  chanwatch project service.model --format dot | dot -Tsvg > automata.svg"},
      {"check",
       "  chanwatch check ./... --sarif findings.sarif\n"
       "  chanwatch check . --future sum.future --param N=1..5\n"
       "  chanwatch check ./... --baseline main.jsonl\n"
       "  chanwatch check . --ltl 'G \"a < 10\"' --fair"},
      {"protocol",
       "  chanwatch protocol check two_buyer.scr --capacity 0\n"
       "  chanwatch protocol project two_buyer.scr --role Seller\n"
       "  chanwatch protocol generate two_buyer.scr --output twobuyer\n"
       "  chanwatch protocol verify two_buyer.scr --src . --role Seller=main.seller --role Bob=main.bob\n"
       "  chanwatch protocol synth . > inferred.scr"},
      {"ps",
       "  chanwatch ps\n"
       "  chanwatch ps --cgroup kubepods.slice --json -"},
      {"manual", "  source <(chanwatch manual bash)"},
      {"doctor",
       "  chanwatch doctor\n"
       "  chanwatch doctor 4242"}};
  const auto known = examples.find(command);
  return known != examples.end() ? known->second
                                 : "  chanwatch run --src . -- ./service\n"
                                   "  chanwatch scan 4242\n"
                                   "  chanwatch check ./...";
}

}  // namespace chanwatch
