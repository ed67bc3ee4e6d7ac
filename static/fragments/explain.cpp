#include "static/fragments/explain.hpp"

#include <fmt/format.h>

#include <boost/crc.hpp>

namespace chanwatch::fragments {
namespace {

using checker::FailureKind;
using checker::Op;

constexpr std::size_t most_blocked = 3;

struct Wording {
  const char* operation;  // As findings name it.
  const char* action;     // In a counterexample.
  const char* forever;    // Why a wait there never ends.
};

Wording wording_of(Op op) {
  static const std::map<Op, Wording> wordings{
      {Op::Send, {"send", "sends on {}", "no goroutine is left that will receive from {}"}},
      {Op::Receive, {"receive", "receives from {}", "no goroutine is left that will send on or close {}"}},
      {Op::Select, {"select", "", "none of its cases can ever proceed"}},
      {Op::Close, {"close", "closes {}", ""}},
      {Op::NewChannel, {"make", "makes {}", ""}},
      {Op::Cancel, {"cancel", "cancels a context", ""}},
      {Op::StopTimer, {"stop", "stops a timer", ""}},
      {Op::ResetTimer, {"reset", "resets a timer", ""}},
      {Op::Lock, {"lock", "locks {}", "{} is held, and is never released"}},
      {Op::RLock, {"rlock", "read-locks {}", "a writer holds or waits for {}, and never gets to release it"}},
      {Op::Unlock, {"unlock", "unlocks {}", ""}},
      {Op::RUnlock, {"runlock", "read-unlocks {}", ""}},
      {Op::TryLock, {"lock", "tries to lock {}", ""}},
      {Op::TryRLock, {"rlock", "tries to read-lock {}", ""}},
      {Op::WaitGroupAdd, {"add", "changes the count of {}", ""}},
      {Op::WaitGroupWait, {"wait", "waits for {}", "the count of {} never gets back to zero"}},
      {Op::CondWait, {"cond-wait", "waits on {}", "nothing wakes it from {}, or it cannot get the lock back"}},
      {Op::Signal, {"signal", "signals {}", ""}},
      {Op::Broadcast, {"broadcast", "broadcasts on {}", ""}},
      {Op::OnceBegin, {"lock", "calls Do on {}", "the function that {} is running never returns"}},
      {Op::Branch, {"", "takes a branch that depends on data from outside", ""}},
      {Op::Choose, {"", "takes a branch that depends on data from outside", ""}},
  };
  const auto found = wordings.find(op);
  return found == wordings.end() ? Wording{"", "", ""} : found->second;
}

std::string fill(const char* text, const std::string& subject) {
  return fmt::format(fmt::runtime(text), subject.empty() ? "it" : subject);
}

const Place& site_among(const std::vector<Place>& stack) {
  const auto own = std::ranges::find(stack, false, &Place::library);
  return own == stack.end() ? stack.front() : *own;
}

Kind kind_of(FailureKind kind) {
  constexpr std::array kinds{Kind::GlobalDeadlock,    Kind::PartialDeadlock,  Kind::SendOnClosed,
                             Kind::DoubleClose,       Kind::CloseNil,         Kind::UnlockOfUnlocked,
                             Kind::NegativeWaitGroup, Kind::UnreceivedMessage};
  return kinds[static_cast<std::size_t>(kind)];
}

std::string message_of(const checker::Step& step, const checker::Failure& failure, const std::string& subject) {
  switch (failure.kind) {
    case FailureKind::SendOnClosed:
      return fill("{} may be closed before this send is over", subject.empty() ? "the channel" : subject);
    case FailureKind::CloseOfClosed:
      return fill("{} may be closed already", subject);
    case FailureKind::CloseOfNil:
      return fill("{} may still be nil", subject);
    case FailureKind::UnlockOfUnlocked:
      return fill("{} may not be locked", subject);
    case FailureKind::NegativeWaitGroup:
      return fill("the count of {} may fall below zero", subject);
    case FailureKind::UnreceivedMessage:
      return fill("a message may stay in the buffer of {} for ever", subject);
    default:
      const bool on_nil = failure.made_at.empty() && (step.op == Op::Send || step.op == Op::Receive);
      return fill(on_nil ? "{} is nil" : wording_of(step.op).forever, subject);
  }
}

// The translator marks where a panic starts that is then recovered.
bool starts_panic(const checker::Step& step) { return step.op == Op::Choose && step.note == "panic"; }

std::string action_of(const checker::Step& step, const checker::Event& event, const std::string& subject) {
  if (starts_panic(step)) {
    return "panics, and a deferred call recovers";
  }
  if (step.op == Op::Spawn) {
    return event.other == checker::no_goroutine ? "" : fmt::format("starts goroutine {}", event.other + 1);
  }
  std::string action = fill(wording_of(step.op).action, subject);
  if (step.op == Op::Select) {
    constexpr std::array actions{"selects this send", "selects this receive", "selects this case",
                                 "selects the default"};
    action = actions[static_cast<std::size_t>(step.cases[event.way].kind)];
  }
  return event.other == checker::no_goroutine ? action : fmt::format("{}, with goroutine {}", action, event.other + 1);
}

const char* operation_of(const checker::Step& step, const checker::Event& event) {
  if (starts_panic(step)) {
    return "panic";
  }
  if (step.op == Op::Select) {
    constexpr std::array operations{"send", "receive", "select", "select"};
    return operations[static_cast<std::size_t>(step.cases[event.way].kind)];
  }
  // In a trace, `wait` is a wait that does not end.
  return step.op == Op::Spawn ? "go" : step.op == Op::WaitGroupWait ? "join" : wording_of(step.op).operation;
}

std::vector<TraceStep> trace_of(const checker::System& system, const checker::Failure& failure, const Locate& locate) {
  std::vector<TraceStep> trace;
  const auto add = [&](checker::GoroutineId goroutine, const Position& position, std::string action,
                       const char* operation, checker::GoroutineId other) {
    const bool follows_here =
        !trace.empty() && trace.back().goroutine == main_goroutine + goroutine && trace.back().position == position;
    const bool repeats = follows_here && trace.back().action == action;
    // The branch that led to a panic is no step of the source.
    if (std::string_view(operation) == "panic" && follows_here && trace.back().action.starts_with("takes")) {
      trace.pop_back();
    }
    if (!action.empty() && !(repeats && action.starts_with("takes"))) {
      trace.push_back({main_goroutine + goroutine, position, std::move(action), operation,
                       other == checker::no_goroutine ? GoroutineId() : main_goroutine + other});
    }
  };
  for (const checker::Event& event : failure.counterexample.events) {
    const checker::Step& step = step_at(system, event.step);
    if (const std::vector<Place> stack = locate(step.position); !stack.empty()) {
      Position position = site_among(stack).position;
      if (step.op == Op::Select && !stack.front().library && step.cases[event.way].position.line != 0) {
        position.line = step.cases[event.way].position.line;
      }
      add(event.goroutine, position, action_of(step, event, stack.front().subject), operation_of(step, event),
          event.other);
    }
  }
  if (failure.goroutine != checker::no_goroutine) {
    const bool panics = property_of(failure.kind) == checker::Property::Safety;
    add(failure.goroutine, site_among(locate(step_at(system, failure.step).position)).position,
        panics ? "panics" : "waits for ever", panics ? "fault" : "wait", checker::no_goroutine);
  }
  return trace;
}

bool needs_panic(const Finding& finding) {
  return std::ranges::count(finding.trace, "panic", &TraceStep::operation) != 0;
}

// A reader who takes every call to return would otherwise think the finding false.
void tell_of_panics(Finding& finding) {
  std::vector<std::string> places;
  for (const TraceStep& step : finding.trace) {
    if (step.operation == "panic" && std::ranges::count(finding.related, step.position, &Related::position) == 0) {
      finding.related.push_back({"panic", step.position, "this panics, and is recovered", step.goroutine});
      places.push_back(brief(step.position));
    }
  }
  if (!places.empty()) {
    finding.message += fmt::format(", after a panic at {} is recovered", fmt::join(places, " and "));
  }
}

int cost_order(const Finding& finding) {
  if (finding.kind == Kind::UnreceivedMessage) {
    return 5;
  }
  return finding.kind == Kind::GlobalDeadlock    ? 0
         : finding.kind != Kind::PartialDeadlock ? 1
         : finding.persistence == "piles-up"     ? 2
         : finding.persistence == "abandoned"    ? 3
                                                 : 4;
}

}  // namespace

Place place_of(const Catalog& catalog, Site site) {
  const ir::Function& function = catalog.function(site.function);
  Place place{catalog.position_of(site), function.line,
              catalog.program().packages.at(std::max(function.package, 0)).origin == ir::Origin::Standard ||
                  function.kind == ir::FunctionKind::Wrapper};
  if (site.value != ir::none) {
    const ir::Value& value = catalog.value(site);
    const auto made = as_if<ir::MakeChan>(value);
    place.subject = !made ? subject_of(value) : made->name.empty() ? "a channel" : made->name;
  }
  return place;
}

Locate locate_in(const Scope& scope, const Translation& translation) {
  return [&](const checker::Position& position) {
    std::vector<Place> stack;
    const Origin& origin = translation.origins[position.tag];
    for (Spot at = origin.at; origin.role != Origin::Role::Environment && at.instance != ir::none;) {
      stack.push_back(place_of(scope.catalog(), scope.site(at)));
      const Instance& instance = scope.instances()[at.instance];
      // A goroutine that runs only library code is known by its go statement.
      const bool ends = instance.mode == ir::CallMode::Go && !site_among(stack).library;
      at = ends ? Spot{} : instance.caller;
    }
    return stack;
  };
}

Locate locate_in(const checker::System& system) {
  return [&](const checker::Position& position) {
    const std::string file = position.file < system.files.size() ? system.files[position.file] : "";
    return std::vector<Place>{{.position = {file, position.line}}};
  };
}

// The id is the one that the monitor gives the same finding.
Finding outline(Kind kind, std::string_view operation, const std::vector<Place>& stack, const Place* creator) {
  const Place& site = site_among(stack);
  Finding finding{.kind = kind,
                  .certainty = Certainty::Possible,
                  .proof = "model-checking",
                  .operation = std::string(operation),
                  .site = site.position};
  for (const Place& place : stack) {
    finding.stack.push_back(place.position);
  }
  const auto relative = [](const Place& place) {
    return fmt::format(" {}+{}", place.position.function, place.position.line - place.function_line);
  };
  std::string identity = fmt::format("{} {}{}", name_of(kind), operation, relative(site));
  if (creator != nullptr) {
    finding.created_at = creator->position;
    identity += relative(*creator);
  }
  boost::crc_32_type digest;
  digest.process_bytes(identity.data(), identity.size());
  finding.id = fmt::format("{:08x}", digest.checksum());
  return finding;
}

Finding explain(const checker::System& system, const checker::Failure& failure, const Locate& locate) {
  const auto places = [&](checker::StepRef step) { return locate(step_at(system, step).position); };
  const checker::Step& step = step_at(system, failure.step);
  const std::vector<Place> stack = places(failure.step);
  const std::vector<checker::Goroutine>& goroutines = failure.counterexample.goroutines;
  std::vector<Place> creator;
  if (failure.goroutine < goroutines.size() && goroutines[failure.goroutine].spawned_at) {
    creator = places(*goroutines[failure.goroutine].spawned_at);
  }
  Finding finding = outline(kind_of(failure.kind), wording_of(step.op).operation, stack,
                            creator.empty() ? nullptr : &site_among(creator));
  finding.message = message_of(step, failure, stack.front().subject);
  finding.trace = trace_of(system, failure, locate);
  tell_of_panics(finding);
  if (failure.goroutine != checker::no_goroutine) {
    finding.goroutines = {main_goroutine + failure.goroutine};
  }
  if (failure.kind == FailureKind::Stuck) {
    constexpr std::array names{"piles-up", "abandoned", "lingers"};
    // The caller of a fragment is missed, whoever else runs on.
    const bool is_caller = failure.goroutine == 0 && failure.persistence == checker::Persistence::Lingers;
    finding.persistence = is_caller ? "abandoned" : names[static_cast<std::size_t>(failure.persistence)];
  }

  const auto relate = [&](const char* role, checker::StepRef at, std::string message, std::uint64_t goroutine = 0) {
    const std::vector<Place> found = places(at);
    // No statement makes a lock that is a global.
    if (!found.empty() && site_among(found).position.line != 0 &&
        std::ranges::none_of(finding.related,
                             [&](const Related& known) { return known.position == site_among(found).position; })) {
      finding.related.push_back({role, site_among(found).position, std::move(message), GoroutineId(goroutine)});
    }
  };
  if (failure.closed_at) {
    relate("closed", *failure.closed_at, "closed here");
  }
  for (const checker::StepRef made : failure.made_at) {
    if (made != failure.step) {
      relate("made", made, "made here");
    }
  }
  for (std::size_t id = 0, shown = 0; id < goroutines.size() && shown < most_blocked && !finding.persistence.empty();
       ++id) {
    if (goroutines[id].stuck && goroutines[id].stack.front() != failure.step) {
      relate("blocked", goroutines[id].stack.front(), fmt::format("goroutine {} is stuck here too", id + 1), id + 1);
      ++shown;
    }
  }
  return finding;
}

void rank(std::vector<Finding>& findings) {
  const auto place = [](const Finding& finding) {
    const Kind kind = finding.kind == Kind::GlobalDeadlock ? Kind::PartialDeadlock : finding.kind;
    return std::tuple(std::string_view(finding.site.file), finding.site.line, kind);
  };
  std::ranges::stable_sort(findings, {}, [&](const Finding& finding) {
    return std::tuple(place(finding), cost_order(finding), needs_panic(finding), finding.trace.size());
  });
  findings.erase(std::ranges::unique(findings, {}, place).begin(), findings.end());
  std::ranges::stable_sort(findings, {}, cost_order);
}

}  // namespace chanwatch::fragments
