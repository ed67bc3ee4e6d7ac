#include "static/futures/composition/lower.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "report/finding.hpp"

namespace chanwatch::futures {
namespace {

using checker::Local;
using Label = checker::StepId;  // Until a procedure is finished. A node's is its own number.
using Target = checker::Op;
using Operands = std::vector<checker::Operand>;

constexpr std::int32_t least_room = 16;
constexpr std::int32_t most_silent_rounds = 100'000;

checker::Operand number(std::int64_t value) { return checker::Operand::constant(value); }
checker::Operand local(Local id) { return checker::Operand::local(id); }

bool is_too_large(Operand operand) {
  return operand.is_constant() && std::abs(operand.constant) > checker::largest_constant;
}

// Slices are locals, `room` of them for each array, since steps on locals cost the search nothing.
class Writer {
 public:
  Writer(const Spec& spec, const Scope& scope, FutureId id, Composition& composition)
      : spec_(spec),
        scope_(scope),
        id_(id),
        future_(spec.futures[id]),
        composition_(composition),
        places_(future_.nodes.size()) {
    for (const Range range : scope.parameters) {
      room_ = std::max(room_, range.high + 1);
    }
    procedure_.name = future_.name;
    for (const Leaf& slot : future_.slots) {
      first_.push_back(procedure_.locals);
      procedure_.locals += slot.is_array ? room_ : 1;
      procedure_.parameters = first_.size() <= future_.parameter_slots ? procedure_.locals : procedure_.parameters;
    }
    flag_ = procedure_.locals++;
    rounds_ = procedure_.locals++;
    locate(0);
  }

  checker::Procedure future() {
    position_.line = future_.line;
    for (SlotId slot = 0; slot < future_.parameter_slots && scope_.natural.contains(id_); ++slot) {
      if (const Leaf& leaf = future_.slots[slot]; leaf.sort == Sort::Int && !leaf.is_array) {
        emit(Target::LessEqual, {number(0), local(first_[slot])}, {flag_});
        give_up_unless(fmt::format("{} is negative, and the code is not shown to follow its future then", leaf.name));
      }
    }
    for (NodeId node = 0; node < future_.nodes.size(); ++node) {
      locate(node);
      bind(node);
      count_rounds(node);
      lower(future_.nodes[node]);
    }
    return finish();
  }

  // Chooses main's arguments, and calls it.
  checker::Procedure start() {
    procedure_.name = "start";
    Operands arguments;
    for (Local i = 0; i < procedure_.parameters; ++i) {
      const Range range = scope_.parameters[i];
      if (range.low < range.high) {
        choose(i, number(range.low), number(range.high));
      }
      arguments.push_back(range.low < range.high ? local(i) : number(range.low));
    }
    procedure_.parameters = 0;
    emit(Target::Call, arguments).callee = id_;
    emit(Target::Return);
    return finish();
  }

 private:
  void locate(NodeId node) {
    position_ = {0, future_.nodes[node].line, 0, static_cast<std::uint32_t>(composition_.origins.size())};
    composition_.origins.push_back({id_, node});
  }

  Label label() {
    places_.emplace_back();
    return places_.size() - 1;
  }
  void bind(Label label) { places_[label] = procedure_.steps.size(); }
  void jump(Label to) { emit(Target::Move).next = {to}; }

  checker::Step& emit(Target op, Operands operands = {}, std::vector<Local> results = {}) {
    return procedure_.steps.emplace_back(
        checker::Step{.op = op, .operands = std::move(operands), .results = std::move(results), .position = position_});
  }

  // Goes on below if the flag is set, and otherwise at the label that this returns.
  Label when_flag() {
    const Label then = label();
    const Label otherwise = label();
    emit(Target::Branch, {local(flag_)}).next = {then, otherwise};
    bind(then);
    return otherwise;
  }

  checker::Procedure finish() {
    for (checker::Step& step : procedure_.steps) {
      for (checker::StepId& next : step.next) {
        next = places_[next];
      }
      for (checker::Case& option : step.cases) {
        option.next = places_[option.next];
      }
    }
    return std::move(procedure_);
  }

  void give_up(const std::string& reason) {
    emit(Target::GiveUp).note = fmt::format("at {}, {}", brief({spec_.path, position_.line}), reason);
  }

  void give_up_unless(const std::string& reason) {
    const Label fine = label();
    const Label lost = when_flag();
    jump(fine);
    bind(lost);
    give_up(reason);
    bind(fine);
  }

  // The code need not have such a loop, and would go on where a future that spins stays behind.
  void count_rounds(NodeId node) {
    if (is_action(future_.nodes[node].op)) {
      emit(Target::Move, {number(0)}, {rounds_});
    } else if (is_closed_loop(future_, node)) {
      emit(Target::Add, {local(rounds_), number(1)}, {rounds_});
      emit(Target::LessEqual, {local(rounds_), number(most_silent_rounds)}, {flag_});
      give_up_unless(fmt::format("a loop makes more than {} rounds without an action", most_silent_rounds));
    }
  }

  // Only `unknown` may differ from itself. The search takes both ways, so runs go on past it: see is_exact.
  void require_exact(Local result) {
    emit(Target::Equal, {local(result), local(result)}, {flag_});
    give_up_unless(fmt::format("a number is beyond {}", checker::largest_constant));
  }

  checker::Operand single(Operand operand) const {
    return operand.is_constant() ? number(operand.constant) : local(first_[operand.slot]);
  }
  checker::Operand element(Operand array, std::int32_t index) const {
    return array.is_constant() ? number(0) : local(first_[array.slot] + index);
  }

  Operands spread(const std::vector<Operand>& operands, const std::vector<Leaf>& leaves) const {
    Operands all;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const bool is_array = i < leaves.size() && leaves[i].is_array;
      for (std::int32_t index = 0; index < (is_array ? room_ : 1); ++index) {
        all.push_back(is_array ? element(operands[i], index) : single(operands[i]));
      }
    }
    return all;
  }

  std::vector<Local> locals_of(const std::vector<SlotId>& slots) const {
    std::vector<Local> all;
    for (const SlotId slot : slots) {
      for (std::int32_t index = 0; index < (future_.slots[slot].is_array ? room_ : 1); ++index) {
        all.push_back(first_[slot] + index);
      }
    }
    return all;
  }

  void move(const std::vector<Operand>& operands, const std::vector<SlotId>& results) {
    std::vector<Leaf> leaves;
    std::ranges::transform(results, std::back_inserter(leaves), [&](SlotId slot) { return future_.slots[slot]; });
    emit(Target::Move, spread(operands, leaves), locals_of(results));
  }

  // Each Choose either takes the value or, by its second way, adds one to it.
  void choose(Local value, checker::Operand low, checker::Operand high) {
    const Label again = label();
    const Label more = label();
    const Label taken = label();
    emit(Target::Move, {low}, {value});
    bind(again);
    emit(Target::Less, {local(value), high}, {flag_});
    const Label last = when_flag();
    emit(Target::Choose).next = {taken, more};
    bind(more);
    emit(Target::Add, {local(value), number(1)}, {value}).next = {again};
    bind(last);
    emit(Target::Choose).next = {taken};
    bind(taken);
  }

  void index(const Node& node) {
    const Local result = first_[node.results[0]];
    if (node.op == Op::Update) {
      move({node.operands[0]}, node.results);
    }
    for (std::int32_t index = 0; index < room_; ++index) {
      if (node.operands[1].is_constant() && node.operands[1].constant != index) {
        continue;
      }
      emit(Target::Equal, {single(node.operands[1]), number(index)}, {flag_});
      const Label other = when_flag();
      checker::Step& step = node.op == Op::Update ? emit(Target::Move, {single(node.operands[2])}, {result + index})
                                                  : emit(Target::Move, {element(node.operands[0], index)}, {result});
      step.next = node.next;
      bind(other);
    }
    if (node.op == Op::Update) {
      give_up(fmt::format("a slice has more than {} elements", room_));
    } else {
      emit(Target::Move, {number(0)}, {result});
    }
  }

  // A message of several numbers is a record.
  void select(const Node& node) {
    std::vector<checker::Case> cases;
    const auto must_be_open = [&](std::size_t way) {
      return scope_.open.contains({id_, composition_.origins[position_.tag].node, way});
    };
    for (const Case& option : node.cases) {
      checker::Case made{static_cast<checker::Case::Kind>(option.kind), single(option.channel)};
      Operands sent = spread(option.sent, spec_.types[option.message].leaves);
      const std::vector<Local> received = locals_of(option.received);
      if (sent.size() > 1) {
        sent.insert(sent.begin(), number(std::ssize(sent)));
        emit(Target::NewRecord, sent, {procedure_.locals});
        sent = {local(procedure_.locals++)};
      }
      made.message = sent.empty() ? number(0) : sent[0];
      made.received = received.empty() ? checker::discard : received.size() == 1 ? received[0] : procedure_.locals++;
      made.ok = option.ok == no_slot ? checker::discard : first_[option.ok];
      made.next = received.size() > 1 || must_be_open(cases.size()) ? label() : option.next;
      made.position = {0, option.line, 0, position_.tag};
      cases.push_back(made);
    }
    if (cases.size() == 1 && cases[0].kind == checker::Case::Kind::Send) {
      emit(Target::Send, {cases[0].channel, cases[0].message}).next = {cases[0].next};
    } else if (cases.size() == 1 && cases[0].kind == checker::Case::Kind::Receive) {
      emit(Target::Receive, {cases[0].channel}, {cases[0].received, cases[0].ok}).next = {cases[0].next};
    } else {
      emit(Target::Select).cases = cases;
    }
    for (std::size_t way = 0; way < cases.size(); ++way) {
      const Case& option = node.cases[way];
      if (cases[way].next == option.next) {
        continue;
      }
      bind(cases[way].next);
      emit(Target::Move, {local(cases[way].ok)}, {flag_});
      if (must_be_open(way)) {
        position_.line = option.line;
        give_up_unless(fmt::format("{} can be closed, and the code then gets a nil pointer", option.subject));
      }
      const std::vector<Local> fields = locals_of(option.received);
      fields.size() > 1 ? unpack(cases[way], fields, option.next) : jump(option.next);
    }
  }

  // The flag is the receive's `ok`.
  void unpack(const checker::Case& option, const std::vector<Local>& fields, Label next) {
    const Label closed = when_flag();
    for (std::int32_t i = 0; i < std::ssize(fields); ++i) {
      emit(Target::Load, {local(option.received), number(i)}, {fields[i]});
    }
    jump(next);
    bind(closed);
    emit(Target::Move, Operands(fields.size(), number(0)), fields).next = {next};
  }

  void start_in_group(const Node& node) {
    Operands arguments = spread({node.operands.begin(), node.operands.end() - 1}, spec_.futures[node.target].slots);
    const auto count = static_cast<Local>(arguments.size());
    checker::Step call{.op = Target::Call, .callee = node.target, .position = position_};
    for (Local i = 0; i < count; ++i) {
      call.operands.push_back(local(i));
    }
    const checker::Step done{.op = Target::WaitGroupAdd, .operands = {local(count), number(-1)}, .position = position_};
    std::vector<checker::Procedure>& procedures = composition_.system.procedures;
    procedures.push_back({node.text + "_in_group", count + 1, count + 1, {call, done}});
    arguments.push_back(single(node.operands.back()));
    emit(Target::Spawn, arguments).callee = procedures.size() - 1;
  }

  void lower(const Node& node) {
    bool fits = std::ranges::none_of(node.operands, is_too_large);
    for (const Case& option : node.cases) {
      fits &= std::ranges::none_of(option.sent, is_too_large);
    }
    if (fits) {
      lower_exact(node);
    } else if (node.op == Op::Equal || node.op == Op::Less) {  // The other number is small.
      emit(Target::Move, {number(compute(node.op, node.operands[0].constant, node.operands[1].constant))},
           locals_of(node.results));
    } else {
      give_up(fmt::format("a number is beyond {}", checker::largest_constant));
    }
    if (node.next.size() == 1) {
      jump(node.next[0]);
    }
  }

  void lower_exact(const Node& node) {
    static const std::map<Op, Target> alike{
        {Op::Add, Target::Add},       {Op::Subtract, Target::Subtract},     {Op::Multiply, Target::Multiply},
        {Op::Divide, Target::Divide}, {Op::Remainder, Target::Remainder},   {Op::Equal, Target::Equal},
        {Op::Less, Target::Less},     {Op::Declare, Target::NewWaitGroup},  {Op::Make, Target::NewChannel},
        {Op::Close, Target::Close},   {Op::GroupAdd, Target::WaitGroupAdd}, {Op::Wait, Target::WaitGroupWait},
        {Op::Return, Target::Return}};
    const Operands operands = spread(node.operands, {});
    const std::vector<Local> results = locals_of(node.results);
    switch (node.op) {
      case Op::Move:
        return move(node.operands, node.results);
      case Op::Element:
      case Op::Update:
        return index(node);
      case Op::Least:
      case Op::Greatest: {
        emit(Target::Less, operands, {flag_});
        const Label otherwise = when_flag();
        emit(Target::Move, {operands[node.op == Op::Least ? 0 : 1]}, results).next = node.next;
        bind(otherwise);
        emit(Target::Move, {operands[node.op == Op::Least ? 1 : 0]}, results);
        return;
      }
      case Op::Branch:
      case Op::Either:
        emit(node.op == Op::Branch ? Target::Branch : Target::Choose, operands).next = node.next;
        return;
      case Op::Assert: {
        const Label fails = label();
        emit(Target::Branch, operands).next = {node.next[0], fails};
        bind(fails);
        emit(Target::Close, {checker::Operand::nil()});
        emit(Target::Exit);
        return;
      }
      case Op::Loop:
      case Op::Ghost:
        return jump(node.next[0]);
      case Op::Call:
      case Op::Go:
        emit(node.op == Op::Go ? Target::Spawn : Target::Call, spread(node.operands, spec_.futures[node.target].slots))
            .callee = node.target;
        if (only_returns(future_, node.next[0])) {
          emit(Target::Return);
        }
        return;
      case Op::GroupGo:
        return start_in_group(node);
      case Op::Any:
        return operands.empty() ? choose(results[0], number(scope_.samples.at(node.text).low),
                                         number(scope_.samples.at(node.text).high))
                                : choose(results[0], operands[0], operands[1]);
      case Op::Read:  // Unlike a Load, this is listed in a counterexample, whose values depend on when it happens.
        emit(Target::FetchAdd, {checker::Operand::shared(), number(node.target), number(0)}, results);
        return;
      case Op::Write:
        emit(Target::Store, {checker::Operand::shared(), number(node.target), operands[0]});
        return;
      case Op::Bump:
        emit(Target::FetchAdd, {checker::Operand::shared(), number(node.target), operands[0]}, {flag_});
        return require_exact(flag_);
      case Op::Select:
        return select(node);
      default:
        emit(alike.at(node.op), operands, results).note = node.text;
        if (node.op == Op::Add || node.op == Op::Subtract || node.op == Op::Multiply) {
          require_exact(results[0]);
        }
    }
  }

  const Spec& spec_;
  const Scope& scope_;
  const FutureId id_;
  const Future& future_;
  Composition& composition_;
  checker::Procedure procedure_;
  checker::Position position_;
  std::vector<checker::StepId> places_;  // By label.
  std::vector<Local> first_;             // By slot.
  std::int32_t room_ = least_room;
  Local flag_ = 0;
  Local rounds_ = 0;  // Of loops that only compute, since the last action.
};

}  // namespace

bool is_exact(const Composition& composition, const checker::Failure& failure) {
  return std::ranges::none_of(failure.counterexample.events, [&](const checker::Event& event) {
    return step_at(composition.system, event.step).op == Target::Branch;
  });
}

Composition compose(const Spec& spec, const Scope& scope) {
  Composition composition;
  checker::System& system = composition.system;
  system.procedures.resize(spec.futures.size());
  system.shared_variables = spec.ghosts.size();
  system.integer_limit = checker::largest_constant;
  system.files = {spec.path};
  for (FutureId id = 0; id < spec.futures.size(); ++id) {
    checker::Procedure procedure = Writer(spec, scope, id, composition).future();
    system.procedures[id] = std::move(procedure);
  }
  system.entry = system.procedures.size();
  system.procedures.push_back(Writer(spec, scope, spec.main, composition).start());
  return composition;
}

}  // namespace chanwatch::futures
