#include "static/futures/conformance/actions.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace chanwatch::futures {
namespace {

using Kind = Datum::Kind;

std::string text_or(std::string_view text, const char* otherwise) {
  return text.empty() ? otherwise : std::string(text);
}

}  // namespace

CodeAction Actions::action_of(Path& path, const ir::Value& value) {
  CodeAction action{Op::Select};
  const auto add = [&](const ir::SelectCase& each) {
    const Datum channel = evaluator_.operand(path, each.channel);
    action.offers.push_back({each.sends                    ? Case::Kind::Send
                             : channel.kind == Kind::Timer ? Case::Kind::Timeout
                                                           : Case::Kind::Receive,
                             channel, evaluator_.operand(path, each.value), each.line,
                             text_or(each.subject, "a channel")});
  };
  if (const auto send = ir::as_if<ir::Send>(value)) {
    add({true, send->channel, send->value, value.line, send->subject});
    const Offer& offer = action.offers[0];
    action.phrase =
        offer.message.kind == Kind::Scalar
            ? Phrase{"sends", {{*types_.sort(offer.message.type)}}, offer.message.terms, " on " + offer.subject}
            : Phrase{"sends on " + offer.subject};
  } else if (const auto receive = ir::as_if<ir::Receive>(value)) {
    add({false, receive->channel, ir::none, value.line, receive->subject});
    action.phrase.before = "receives from " + action.offers[0].subject;
  } else {
    const auto select = ir::as<ir::Select>(value);
    std::ranges::for_each(select.cases, add);
    if (!select.blocks) {
      action.offers.push_back({.line = value.line});
    }
    std::vector<std::string> cases;
    std::ranges::transform(action.offers, std::back_inserter(cases), case_text<Offer>);
    action.phrase.before = fmt::format("selects among {{{}}}", fmt::join(cases, "; "));
  }
  return action;
}

std::vector<Path> Actions::act(Path path, const CodeAction& action, const std::vector<expr>& results) {
  std::vector<Path> after;
  for (Match& each : obligations_.match(std::move(path), action)) {
    each.path.steps.push_back(
        {obligations_.position(), action.op == Op::Wait ? "join" : operation_of(action), action.phrase});
    std::vector<Path> settled = context_.follower.pass(std::move(each.path), results);
    std::ranges::move(settled, std::back_inserter(after));
  }
  return after;
}

void Actions::make_channel(Path& path, ir::ValueId id) {
  const ir::Value& value = context_.function_of(path).values[id];
  const auto made = ir::as<ir::MakeChan>(value);
  const Datum capacity = evaluator_.operand(path, made.capacity);
  const expr channel = logic_.fresh();
  path.facts.push_back(channel > 0);
  path.frames.back().values[id] = memory_.scalar(value.type, channel);
  const expr& size = memory_.term_of(capacity);
  const Phrase phrase{fmt::format("makes {} with capacity", text_or(made.name, "a channel")), {{}}, {size}};
  resume(act(std::move(path), {Op::Make, phrase, {{size}}}, {channel}));
}

void Actions::close(Path& path, const ir::Value& call, const Datum& channel) {
  perform(std::move(path),
          {Op::Close, {"closes " + text_or(ir::subject_of(call), "a channel")}, {{memory_.term_of(channel)}}});
}

bool Actions::communicate(Path& path, ir::ValueId id) {
  const ir::Value& value = context_.function_of(path).values[id];
  const CodeAction action = action_of(path, value);
  for (const Offer& offer : action.offers) {
    if (offer.kind == Case::Kind::Send) {
      memory_.share(path, offer.message);
    } else if (offer.kind == Case::Kind::Timeout && path.heap[offer.channel.object].state == Object::State::Stale) {
      throw Unsupported{"it waits for a timer that may have fired already"};
    }
  }
  if (value.op == ir::Op::Receive && action.offers[0].kind == Case::Kind::Timeout) {
    path.heap[action.offers[0].channel.object].state = Object::State::Stale;
    path.frames.back().values[id] = memory_.unknown(path, value.type, "what a timer gives");
    return true;
  }
  for (const Match& each : obligations_.match(std::move(path), action)) {
    for (std::size_t way = 0; way < action.offers.size(); ++way) {
      const Offer& offer = action.offers[way];
      if (offer.has_channel() && logic_.must(each.path, offer.channel.terms[0] == 0)) {
        continue;
      }
      take_case(each, id, action, way, true);
      if (offer.kind == Case::Kind::Receive && sees_closing(each, id, offer, way)) {
        take_case(each, id, action, way, false);
      }
    }
  }
  return false;
}

// Otherwise a closed channel is just one that gives zeros, which an open one may too, and needs no path of its own.
bool Actions::sees_closing(const Match& match, ir::ValueId id, const Offer& offer, std::size_t way) {
  const ir::Function& function = context_.function_of(match.path);
  const auto reads_ok = [&](const ir::Value& user) {
    const auto extract = ir::as_if<ir::Extract>(user);
    return extract && extract->tuple == id && extract->index == 1;
  };
  const Future& future = context_.follower.future_of(match.path);
  const auto is_read = [&](const Case& option) {
    return option.ok != no_slot && std::ranges::any_of(future.nodes, [&](const Node& node) {
             return std::ranges::count(node.operands, option.ok, &Operand::slot) != 0;
           });
  };
  if (std::ranges::any_of(function.values, reads_ok) ||
      is_read(context_.follower.node_of(match.path).cases[match.cases[way]])) {
    return true;
  }
  if (!types_.holds_pointer(types_[offer.channel.type].elem)) {
    return false;
  }
  context_.result.unchecked_receives.insert(
      {match.path.future.back().future, match.path.future.back().at, match.cases[way]});
  return !context_.result.premises.open;
}

void Actions::take_case(const Match& match, ir::ValueId id, const CodeAction& action, std::size_t way, bool is_open) {
  Path path = match.path;
  const ir::Value& value = context_.function_of(path).values[id];
  const Offer& offer = action.offers[way];
  const Case& taken = context_.follower.node_of(path).cases[match.cases[way]];
  Path::Step step{obligations_.position(), "select", {"selects the " + case_text(offer)}};
  step.position.line = action.offers.size() > 1 && offer.line != 0 ? offer.line : obligations_.position().line;
  Datum message;
  View seen;
  if (offer.kind == Case::Kind::Timeout) {
    path.heap[offer.channel.object].state = Object::State::Stale;
    message = memory_.unknown(path, types_[offer.channel.type].elem, "what a timer gives");
  } else if (offer.kind == Case::Kind::Send) {
    context_.viewer.view(path, offer.message, taken.message, seen);
    step = {step.position,
            "send",
            {"sends", context_.spec.types[taken.message].leaves, seen.terms, " on " + offer.subject}};
  } else if (offer.kind == Case::Kind::Receive && is_open) {
    // The sender has shown that these pointers are not nil.
    message = memory_.any(path, types_[offer.channel.type].elem, {.has_future = true});
    context_.viewer.view(path, message, taken.message, seen);
    path.facts.insert(path.facts.end(), seen.needs.begin(), seen.needs.end());
    step = {step.position,
            "receive",
            {"receives", context_.spec.types[taken.message].leaves, seen.terms, " from " + offer.subject}};
  } else if (offer.kind == Case::Kind::Receive) {
    message = memory_.zero(path, types_[offer.channel.type].elem);
    step = {step.position, "receive", {fmt::format("finds {} closed", offer.subject)}};
  }
  if (offer.has_channel()) {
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
      result.parts[2 + std::count_if(action.offers.begin(), action.offers.begin() + way, is_receive)] = message;
    }
  } else if (value.op == ir::Op::Receive && types_[value.type].kind == ir::TypeKind::Tuple) {
    result = {Kind::Tuple, value.type, {}, {message, memory_.scalar(types_[value.type].fields[1].type, ok)}};
  }
  path.frames.back().values[id] = result;
  resume(context_.follower.pass(std::move(path), taken, seen.terms, ok));
}

void Actions::use_group(Path& path, const ir::Value& call, stdlib::Operation method,
                        const std::vector<Datum>& arguments) {
  using stdlib::Operation;
  const expr& group = memory_.term_of(arguments[0]);
  const std::string subject = text_or(ir::subject_of(call), "a WaitGroup");
  if (method == Operation::GroupWait) {
    return perform(std::move(path), {Op::Wait, {"waits for " + subject}, {{group}}});
  }
  const expr delta = method == Operation::GroupAdd ? memory_.term_of(arguments[1])
                                                   : logic_.number(method == Operation::GroupGo ? 1 : -1);
  std::vector<Path> after =
      act(std::move(path), {Op::GroupAdd, {"adds", {{}}, {delta}, " to " + subject}, {{group, delta}}});
  if (method != Operation::GroupGo) {
    return resume(std::move(after));
  }
  for (Path& each : after) {
    CodeAction action = start_or_call(each, Op::GroupGo, arguments[1], {});
    action.view.terms.push_back(group);
    perform(std::move(each), action);
  }
}

// The callee is not entered. It has a future of its own, and gets the arguments that its comment names.
CodeAction Actions::start_or_call(Path& path, Op op, const Datum& callee, std::vector<Datum> arguments) {
  const auto tie = callee.kind == Kind::Closure ? context_.ties.find(callee.function) : context_.ties.end();
  if (tie == context_.ties.end()) {
    throw Unsupported{
        fmt::format("it starts {}, which no //chanwatch:future comment ties to a future",
                    callee.kind == Kind::Closure ? context_.program.functions[callee.function].name : "a function")};
  }
  const ir::Function& function = context_.program.functions[callee.function];
  for (const Datum& captured : callee.parts) {
    // The callee tells the variable from others of its type by its name.
    if (captured.kind == Kind::Pointer && captured.object != no_object && !path.heap[captured.object].label.empty() &&
        ir::as<ir::Named>(function.values[arguments.size()]).name != path.heap[captured.object].label) {
      throw Unsupported{"it shares a variable under another name"};
    }
    arguments.push_back(captured);
  }
  for (const Datum& each : arguments) {
    memory_.share(path, each);
  }
  const Future& future = context_.spec.futures[tie->second.future];
  CodeAction action{
      .op = op, .view = context_.viewer.arguments(path, tie->second, arguments), .target = tie->second.future};
  action.phrase = {(op == Op::Call ? "calls " : "starts ") + future.name, parameter_leaves(future), action.view.terms,
                   op == Op::GroupGo ? " through a WaitGroup" : ""};
  return action;
}

}  // namespace chanwatch::futures
