// Lets Spot's tools call the translator and the HOA reader. Both forms print an automaton in HOA.
#include <iostream>
#include <iterator>

#include "base/error.hpp"
#include "tests/static/ltl/formula/oracles.hpp"

int main(int argc, char** argv) {
  using namespace chanwatch::ltl;
  if (argc > 2) {
    std::cerr << "usage: formula_driver FORMULA\n       formula_driver <FILE.hoa\n";
    return 2;
  }
  try {
    std::cout << write_hoa(argc == 2 ? translate(parse_formula(argv[1]))
                                     : read_hoa(std::string(std::istreambuf_iterator(std::cin), {}), "stdin"));
  } catch (const chanwatch::Error& error) {
    std::cerr << error.what() << "\n  help: " << error.remedy() << "\n";
    return 2;
  }
  return 0;
}
