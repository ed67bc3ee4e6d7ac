#include "static/checker/migo.hpp"

#include <sstream>

#include "projection/automata/chart.hpp"
#include "tests/fuzz/targets.hpp"

namespace chanwatch::fuzz {
namespace {

void read_migo_input(std::string_view input) {
  const checker::System system = checker::read_migo(input, "input.migo");
  checker::validate(system);
  chart_at(system, {"input.migo", 3});
  std::ostringstream out;
  checker::dump(out, system);
  checker::write_migo(out, system);
}

std::vector<std::string> migo_seeds() {
  return {R"(-- A worker, and its owner.
def main.main():
    let jobs = newchan main.main.jobs, 2;
    let done = newchan main.main.done, 0;
    spawn main.work(jobs, done);
    ifFor (int i = 0; i < 10; i++) then send jobs; else tau; endif;
    close jobs;
    recv done;
    call main.count(; 3, (1 + 2));
def main.count(; n, step): ifE (n > 0) then call main.count(; n - step, step); else tau; endif;
def main.work(jobs, done):
    select
      case recv jobs; call main.work(jobs, done);
      case send done;
      case tau; if close done; else tau; endif;
    endselect;
)",
          "\xef\xbb\xbf"
          "def main():\r\n letsync m mutex; letsync r rwmutex; letmem x; spawn f(m, x);\r\n"
          " lock m; write x; unlock m; rlock r; runlock r;\r\ndef f(m, x): lock m; read x; unlock m;\r\n"};
}

}  // namespace

const Target migo{"migo", read_migo_input, migo_seeds};

}  // namespace chanwatch::fuzz
