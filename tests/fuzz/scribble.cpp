#include "projection/scribble/check.hpp"
#include "projection/scribble/print.hpp"
#include "projection/synthesis/go_api.hpp"
#include "tests/fuzz/targets.hpp"

namespace chanwatch::fuzz {
namespace {

void read_scribble_input(std::string_view input) {
  try {
    // No import can be found below a file.
    const protocol::Library library(protocol::make_source("/dev/null/input.scr", input), {});
    for (const protocol::syntax::Protocol& written : library.main().module.protocols) {
      const protocol::Checked checked = protocol::check(library.main(), written, {input.size() % 3, 2'000});
      protocol::local_type(checked.protocol, 1);
      protocol::go_api(checked.protocol, "fuzzed", 1);
    }
  } catch (const protocol::IllFormed& defect) {
    throw Error(defect.describe());
  }
}

std::vector<std::string> scribble_seeds() {
  return {R"(module Shop;
type <go> "time.Time" from "time" as Date; sig <java> "a.Bye" from "a.jar" as Bye;
explicit global protocol Trip(role C, role A, role S) {
  hello() connect C to A;
  rec X {
    choice at C { do Ask<query(Date), int>(C, A); continue X; }
    or { yes() from C to A; connect C to S; pay(Shop.Date) from C to S; disconnect C and S; }
    or { Bye from C to A; }
  }
}
aux global protocol Ask<sig M, type T>(role X, role Y) { M from X to Y; (T) from Y to X; } // Done.
)",
          "\xef\xbb\xbf(* D\xc3\xa9j\xc3\xa0 (* vu *) *)\r\nglobal protocol Haggle(role A, role B, role C) {\r\n"
          "  choice at A { offer(price: int) from A to B, C; do Haggle(B, A, C); } or { stop() from A to B, C; }\r\n}"};
}

}  // namespace

const Target scribble{"scribble", read_scribble_input, scribble_seeds};

}  // namespace chanwatch::fuzz
