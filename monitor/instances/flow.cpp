#include "monitor/instances/flow.hpp"

#include <algorithm>
#include <numeric>

namespace chanwatch::instances {

Flow::Flow(const slice::Slice& code, const slice::Function& function, Agenda& agenda)
    : code_(code), function_(function), agenda_(agenda), first_source_(function.end - function.first + 1) {
  const auto for_each_edge = [&](auto visit) {
    for (slice::Step step = function.first; step < function.end; ++step) {
      slice::for_each_next(code.instructions[step], step,
                           [&](slice::Step next) { visit(step, next - function.first); });
    }
  };
  joins_.resize(function.end - function.first);
  for_each_edge([&](slice::Step from, std::uint32_t to) {
    if (++first_source_[to] > 1 || from >= function.first + to) {
      joins_[to] = true;
    }
  });
  std::partial_sum(first_source_.begin(), first_source_.end(), first_source_.begin());
  sources_.resize(first_source_.back());
  for_each_edge([&](slice::Step from, std::uint32_t to) { sources_[--first_source_[to]] = from; });
}

void Flow::index_registers() {
  if (!registers_.empty()) {
    return;
  }
  registers_.resize(slice::first_register + function_.register_count);
  for (slice::Step step = function_.first; step < function_.end; ++step) {
    for (const slice::Operand use : code_.uses(code_.instructions[step])) {
      if (slice::is_register(use)) {
        registers_[use].users.push_back(step);
      }
    }
    for (const slice::Operand result : code_.results(code_.instructions[step])) {
      if (slice::is_register(result)) {
        ++registers_[result].definitions;
        registers_[result].definition = step;
      }
    }
  }
}

template <typename Stops>
std::vector<bool> Flow::walk_back(std::vector<slice::Step> open, Stops stops) const {
  std::vector<bool> reached(function_.end - function_.first);
  std::uint64_t steps = reached.size() / 16;
  while (!open.empty()) {
    const std::uint32_t at = open.back() - function_.first;
    open.pop_back();
    for (std::uint32_t edge = first_source_[at]; !reached[at] && edge < first_source_[at + 1]; ++edge) {
      if (!stops(sources_[edge])) {
        open.push_back(sources_[edge]);
      }
    }
    reached[at] = true;
    ++steps;
  }
  agenda_.spend(steps / 8);
  return reached;
}

bool Flow::is_live(slice::Operand each, slice::Step step) {
  index_registers();
  Register& known = registers_[each];
  if (known.live.empty()) {
    known.live = walk_back(known.users, [&](slice::Step source) {
      return known.definitions == 1 ? source == known.definition
                                    : std::ranges::count(code_.results(code_.instructions[source]), each) > 0;
    });
  }
  return known.live[step - function_.first];
}

slice::Step Flow::only_definition(slice::Operand each) {
  index_registers();
  return registers_[each].definitions == 1 ? registers_[each].definition : slice::none;
}

std::vector<bool> Flow::leading_to(slice::Step step) const {
  return walk_back({step}, [](slice::Step) { return false; });
}

}  // namespace chanwatch::instances
