// What the code does that its future must do too.
#include <fmt/format.h>

#include <algorithm>

#include "static/futures/executor.hpp"

namespace chanwatch::futures {
namespace {

using Kind = Datum::Kind;

std::string case_text(const Offer& offer) {
  return offer.kind == Case::Kind::Send      ? "send on " + offer.subject
         : offer.kind == Case::Kind::Receive ? "receive from " + offer.subject
         : offer.kind == Case::Kind::Timeout ? "timeout"
                                             : "default";
}

std::string subject_of(const ir::Value& value, std::size_t index, const char* otherwise) {
  return index < value.texts.size() && !value.texts[index].empty() ? value.texts[index] : otherwise;
}

Deed deed_of(const ir::Value& value, const std::vector<Datum>& operands) {
  Deed deed{Op::Select};
  const bool is_select = value.op == ir::Op::Select;
  for (std::size_t way = 0; way < (is_select ? value.case_count() : 1); ++way) {
    const bool sends = is_select ? value.case_sends(way) : value.op == ir::Op::Send;
    const Datum& channel = operands[2 * way];
    deed.offers.push_back({sends                         ? Case::Kind::Send
                           : channel.kind == Kind::Timer ? Case::Kind::Timeout
                                                         : Case::Kind::Receive,
                           channel, sends ? operands[2 * way + 1] : Datum{},
                           is_select ? value.case_line(way) : value.line, subject_of(value, way, "a channel")});
  }
  if (is_select && value.numbers[0] == 0) {
    deed.offers.push_back({.line = value.line});
  }
  std::vector<std::string> cases;
  std::ranges::transform(deed.offers, std::back_inserter(cases), case_text);
  deed.phrase.before = is_select                  ? fmt::format("selects among {{{}}}", fmt::join(cases, "; "))
                       : value.op == ir::Op::Send ? "sends on " + deed.offers[0].subject
                                                  : "receives from " + deed.offers[0].subject;
  return deed;
}

void note_site(std::vector<Position>& sites, const Position& position) {
  if (std::ranges::count(sites, position) == 0) {
    sites.push_back(position);
  }
}

}  // namespace

std::string Executor::operation_of(const Deed& deed) {
  if (deed.op == Op::Select && deed.offers.size() == 1) {
    return deed.offers[0].kind == Case::Kind::Send ? "send" : "receive";
  }
  return deed.op == Op::Assert ? "panic" : name_of(deed.op);
}

std::vector<Match> Executor::match(Path path, const Deed& deed) {
  if (!path.locked.empty() && deed.op != Op::Assert) {
    throw Obstacle{"it holds a mutex here, and futures say nothing of mutexes"};
  }
  Pursuit found = follower_.pursue(std::move(path), deed);
  for (const Miss& miss : found.misses) {
    depart(miss, deed);
  }
  for (const Match& each : found.matches) {
    const FutureFrame& frame = each.path.future.back();
    note_site(result_.sites[{frame.future, frame.at}], position_);
    for (std::size_t way = 0; way < each.cases.size(); ++way) {
      Position position = position_;
      position.line = deed.offers.size() > 1 && deed.offers[way].line != 0 ? deed.offers[way].line : position.line;
      note_site(result_.sites[{frame.future, frame.at, each.cases[way]}], position);
    }
  }
  return std::move(found.matches);
}

std::vector<Path> Executor::act(Path path, const Deed& deed, const std::vector<expr>& results) {
  std::vector<Path> after;
  for (Match& each : match(std::move(path), deed)) {
    each.path.steps.push_back({position_, deed.op == Op::Wait ? "join" : operation_of(deed), deed.phrase});
    std::vector<Path> settled = follower_.pass(std::move(each.path), results);
    std::ranges::move(settled, std::back_inserter(after));
  }
  return after;
}

void Executor::make_channel(Path& path, ir::ValueId id, const Datum& capacity) {
  const ir::Value& value = function_of(path).values[id];
  const expr channel = logic_.fresh();
  path.facts.push_back(channel > 0);
  path.frames.back().values[id] = memory_.scalar(value.type, channel);
  const expr& size = memory_.term_of(capacity);
  const Phrase phrase{fmt::format("makes {} with capacity", subject_of(value, 0, "a channel")), {{}}, {size}};
  resume(act(std::move(path), {Op::Make, phrase, {{size}}}, {channel}));
}

bool Executor::communicate(Path& path, ir::ValueId id, const std::vector<Datum>& operands) {
  const ir::Value& value = function_of(path).values[id];
  Deed deed = deed_of(value, operands);
  if (value.op == ir::Op::Send && operands[1].kind == Kind::Scalar) {
    deed.phrase = {
        "sends", {{*memory_.types.sort(operands[1].type)}}, operands[1].terms, " on " + deed.offers[0].subject};
  }
  for (const Offer& offer : deed.offers) {
    if (offer.kind == Case::Kind::Send) {
      memory_.share(path, offer.message);
    } else if (offer.kind == Case::Kind::Timeout && path.heap[offer.channel.object].state == Object::State::Stale) {
      throw Obstacle{"it waits for a timer that may have fired already"};
    }
  }
  if (value.op == ir::Op::Receive && operands[0].kind == Kind::Timer) {  // This only sleeps.
    path.heap[operands[0].object].state = Object::State::Stale;
    path.frames.back().values[id] = vague(path, value.type, "what a timer gives");
    return true;
  }
  for (const Match& each : match(std::move(path), deed)) {
    for (std::size_t way = 0; way < deed.offers.size(); ++way) {
      const Offer& offer = deed.offers[way];
      const bool has_channel = offer.kind == Case::Kind::Send || offer.kind == Case::Kind::Receive;
      if (has_channel && logic_.must(each.path, offer.channel.terms[0] == 0)) {
        continue;
      }
      take_case(each, id, deed, way, true);
      if (offer.kind == Case::Kind::Receive && sees_closing(each, id, offer, way)) {
        take_case(each, id, deed, way, false);
      }
    }
  }
  return false;
}

// Otherwise a closed channel is just one that gives zeros, which an open one may too, and needs no path of its own.
bool Executor::sees_closing(const Match& match, ir::ValueId id, const Offer& offer, std::size_t way) {
  const ir::Function& function = function_of(match.path);
  const auto reads_ok = [&](const ir::Value& user) {
    return user.op == ir::Op::Extract && user.operands[0] == id && user.numbers[0] == 1;
  };
  const Future& future = spec_.futures[match.path.future.back().future];
  const auto is_read = [&](const Case& option) {
    return option.ok != no_slot && std::ranges::any_of(future.nodes, [&](const Node& node) {
             return std::ranges::count(node.operands, option.ok, &Operand::slot) != 0;
           });
  };
  if (std::ranges::any_of(function.values, reads_ok) ||
      is_read(follower_.node_of(match.path).cases[match.cases[way]])) {
    return true;
  }
  if (!memory_.types.holds_pointer(memory_.types[offer.channel.type].elem)) {
    return false;
  }
  result_.blind_receives.insert({match.path.future.back().future, match.path.future.back().at, match.cases[way]});
  return !result_.premises.open;
}

void Executor::take_case(const Match& match, ir::ValueId id, const Deed& deed, std::size_t way, bool is_open) {
  Path path = match.path;
  const GoTypes& types = memory_.types;
  const ir::Value& value = function_of(path).values[id];
  const Offer& offer = deed.offers[way];
  const Case& taken = follower_.node_of(path).cases[match.cases[way]];
  Path::Step step{position_, "select", {"selects the " + case_text(offer)}};
  step.position.line = deed.offers.size() > 1 && offer.line != 0 ? offer.line : position_.line;
  Datum message;
  Memory::View seen;
  if (offer.kind == Case::Kind::Timeout) {
    path.heap[offer.channel.object].state = Object::State::Stale;
    message = vague(path, types[offer.channel.type].elem, "what a timer gives");
  } else if (offer.kind == Case::Kind::Send) {
    memory_.view(path, offer.message, taken.message, seen);
    step = {step.position, "send", {"sends", spec_.types[taken.message].leaves, seen.terms, " on " + offer.subject}};
  } else if (offer.kind == Case::Kind::Receive && is_open) {
    // The sender has shown that these pointers are not nil.
    message = memory_.any(path, types[offer.channel.type].elem, {.has_future = true});
    memory_.view(path, message, taken.message, seen);
    path.facts.insert(path.facts.end(), seen.needs.begin(), seen.needs.end());
    step = {step.position,
            "receive",
            {"receives", spec_.types[taken.message].leaves, seen.terms, " from " + offer.subject}};
  } else if (offer.kind == Case::Kind::Receive) {
    message = memory_.zero(path, types[offer.channel.type].elem);
    step = {step.position, "receive", {fmt::format("finds {} closed", offer.subject)}};
  }
  if (offer.kind == Case::Kind::Send || offer.kind == Case::Kind::Receive) {
    path.facts.push_back(offer.channel.terms[0] != 0);
  }
  path.steps.push_back(step);

  const expr ok = logic_.number(is_open ? 1 : 0);
  Datum result = message;
  if (value.op == ir::Op::Select) {  // It gives the case, ok, and a value for each case that receives.
    result = memory_.zero(path, value.type);
    set(result.parts[0].terms[0], logic_.number(offer.kind == Case::Kind::Default ? -1 : static_cast<int>(way)));
    set(result.parts[1].terms[0], ok);
    if (message.type != ir::none) {
      const auto is_receive = [](const Offer& each) { return each.kind != Case::Kind::Send; };
      result.parts[2 + std::count_if(deed.offers.begin(), deed.offers.begin() + way, is_receive)] = message;
    }
  } else if (value.op == ir::Op::Receive && types[value.type].kind == ir::TypeKind::Tuple) {
    result = {Kind::Tuple, value.type, {}, {message, memory_.scalar(types[value.type].fields[1].type, ok)}};
  }
  path.frames.back().values[id] = result;
  resume(follower_.pass(std::move(path), taken, seen.terms, ok));
}

void Executor::use_group(Path& path, const ir::Value& value, const std::string& method,
                         const std::vector<Datum>& arguments) {
  const expr& group = memory_.term_of(arguments[0]);
  const std::string subject = subject_of(value, 0, "a WaitGroup");
  if (method == "Wait") {
    return resume(act(std::move(path), {Op::Wait, {"waits for " + subject}, {{group}}}));
  }
  if (method != "Add" && method != "Done" && method != "Go") {
    throw Obstacle{fmt::format("the method {} of a WaitGroup is not followed", method)};
  }
  const expr delta = method == "Add" ? memory_.term_of(arguments[1]) : logic_.number(method == "Go" ? 1 : -1);
  std::vector<Path> after =
      act(std::move(path), {Op::GroupAdd, {"adds", {{}}, {delta}, " to " + subject}, {{group, delta}}});
  if (method != "Go") {
    return resume(std::move(after));
  }
  for (Path& each : after) {
    Deed deed = hand_over(each, Op::GroupGo, arguments[1], {});
    deed.view.terms.push_back(group);
    resume(act(std::move(each), deed));
  }
}

// The callee is not entered. It has a future of its own, and gets the arguments that its comment names.
Deed Executor::hand_over(Path& path, Op op, const Datum& callee, std::vector<Datum> arguments) {
  const auto tie = callee.kind == Kind::Closure ? ties_.find(callee.function) : ties_.end();
  if (tie == ties_.end()) {
    throw Obstacle{fmt::format("it starts {}, which no //chanwatch:future comment ties to a future",
                               callee.kind == Kind::Closure ? program_.functions[callee.function].name : "a function")};
  }
  const ir::Function& function = program_.functions[callee.function];
  for (const Datum& captured : callee.parts) {
    // The callee tells the variable from others of its type by its name.
    if (captured.kind == Kind::Pointer && captured.object != no_object && !path.heap[captured.object].label.empty() &&
        function.values[arguments.size()].texts != std::vector{path.heap[captured.object].label}) {
      throw Obstacle{"it shares a variable under another name"};
    }
    arguments.push_back(captured);
  }
  for (const Datum& each : arguments) {
    memory_.share(path, each);
  }
  const Future& future = spec_.futures[tie->second.future];
  Deed deed{.op = op, .view = memory_.arguments(path, tie->second, arguments), .target = tie->second.future};
  deed.phrase = {(op == Op::Call ? "calls " : "starts ") + future.name, parameter_leaves(future), deed.view.terms,
                 op == Op::GroupGo ? " through a WaitGroup" : ""};
  return deed;
}

}  // namespace chanwatch::futures
