#include <algorithm>

#include "base/printable.hpp"
#include "monitor/triage/wait_graph.hpp"

namespace chanwatch::triage {
namespace {

using File = WaitDetails::File;

std::string object_text(const DetailsIndex& index, const Goroutine& goroutine) {
  const File* file = index.file_of(goroutine);
  if (file != nullptr && goroutine.wait == Wait::None) {
    return describe_file(*file);
  }
  if (std::string name = index.name_of_object(goroutine); !name.empty()) {
    return name;
  }
  return is_lock_wait(goroutine.wait)        ? "a lock"
         : goroutine.wait == Wait::WaitGroup ? "a WaitGroup"
         : goroutine.wait == Wait::Cond      ? "a Cond"
         : goroutine.objects.empty()         ? ""
                                             : "a channel";
}

std::string file_activity(const File& file) {
  const std::string what = describe_file(file);
  const std::string state = file.state.empty() || file.state == "ESTAB" ? "" : " (" + file.state + ")";
  switch (file.use) {
    case File::Use::Write:
      return fmt::format("writes to {}{}{}", what, state,
                         file.send_queue > 0 ? fmt::format(", whose send queue is full ({} bytes)", file.send_queue)
                         : file.peer.empty() ? ""
                                             : ", whose send queue is full");
    case File::Use::Read:
      return fmt::format("reads from {}{}{}", what, state,
                         file.send_queue > 0 ? fmt::format(", which has not acknowledged {} bytes", file.send_queue)
                         : file.state.empty() || file.receive_queue > 0 ? ""
                                                                        : ", which is sending nothing");
    case File::Use::Connect:
      return fmt::format("connects to {}{}", what, state);
    case File::Use::Accept:
      return "waits for a connection";
    default:
      return "waits on " + what;
  }
}

// The call that the program's own code makes, such as os/exec.(*Cmd).Wait.
std::string library_call(const DetailsIndex& index, const Goroutine& goroutine) {
  std::string_view called;
  for (const SourceFrame& frame : index.frames_of(goroutine)) {
    if (!index.code().is_standard(frame)) {
      break;
    }
    called = frame.wrapper ? called : frame.function;
  }
  return called.empty() ? "" : ", in " + traceback_name(called);
}

// What it does, to follow "it".
std::string activity(const DetailsIndex& index, const Goroutine& goroutine) {
  const std::string& state = index.snapshot().states[goroutine.state];
  const std::string object = object_text(index, goroutine);
  switch (goroutine.wait) {
    case Wait::Send:
      return "waits to send on " + object;
    case Wait::Receive:
      return "waits to receive from " + object;
    case Wait::Select:
      return std::ranges::any_of(goroutine.objects, &WaitedObject::sending) ? "waits to send in a select"
                                                                            : "waits in a select";
    case Wait::NilSend:
    case Wait::NilReceive:
      return "waits on a nil channel";
    case Wait::EmptySelect:
      return "waits for ever in an empty select";
    case Wait::WriteLock:
      return "waits for the readers of " + object;
    case Wait::None:
      break;
    default:
      return "waits for " + object;
  }
  const File* file = index.file_of(goroutine);
  return !goroutine.parked                          ? "runs in " + short_name(index.site_of(goroutine))
         : file != nullptr && state == "semacquire" ? "waits for a turn at " + object
         : file != nullptr                          ? file_activity(*file)
         : state == "sleep"                         ? "sleeps"
         : state == "syscall"                       ? "is in a system call" + library_call(index, goroutine)
         : state == "IO wait"                       ? "waits on a socket" + library_call(index, goroutine)
         : state == "select"                        ? "waits in a select with a timer"
         : state.starts_with("chan ")               ? "waits for a timer"
                                                    : "waits (" + state + ")";
}

std::string_view role_name(Edge::Role role) {
  return role == Edge::Role::Holder           ? "holder"
         : role == Edge::Role::PossibleHolder ? "possible-holder"
         : role <= Edge::Role::FileUser       ? "writer"
                                              : "releaser";
}

std::string_view remedy(const Goroutine& waiter) {
  return is_lock_wait(waiter.wait)        ? "has yet to unlock"
         : waiter.wait == Wait::Send      ? "would receive from"
         : waiter.wait == Wait::Receive   ? "would send on or close"
         : waiter.wait == Wait::WaitGroup ? "has yet to finish"
         : waiter.wait == Wait::Cond      ? "would signal"
                                          : "would end";
}

// From the activity of `from` to that of the next. One that closes a cycle has no next.
std::string joint(const DetailsIndex& index, const Goroutine& from, const Edge& edge, bool closes_cycle,
                  bool is_first_of_many) {
  const bool is_self = edge.to == &from && !is_first_of_many;
  const std::string who = is_self ? "it" : fmt::format("goroutine {}", edge.to->id);
  const std::string_view self = is_self ? " itself" : "";
  const WaitDetails::Lock* lock = index.lock_of(from);
  const std::string how = lock == nullptr || lock->readers == 0 ? ""
                          : lock->readers == 1                  ? " for reading"
                                                                : fmt::format(" as one of {} readers", lock->readers);
  switch (edge.role) {
    case Edge::Role::Holder:
      return fmt::format(", which {} holds{}{}{}", who, self, how, closes_cycle ? "" : " while it ");
    case Edge::Role::PossibleHolder:
      return fmt::format(", which {} may hold{}{}{}", who, self, how, closes_cycle ? "" : " while it ");
    case Edge::Role::Writer:
    case Edge::Role::FileUser:
      return fmt::format(" behind {}{}", who, closes_cycle ? "" : ", which ");
    default:
      return fmt::format(", which {} {}{}", who, remedy(from), closes_cycle ? "" : ", but it ");
  }
}

std::string end_of(const DetailsIndex& index, const Trail& trail) {
  const Goroutine& last = *trail.goroutines.back();
  const std::string& state = index.snapshot().states[last.state];
  return trail.is_cycle()                         ? "cycle"
         : index.lock_of(last) != nullptr         ? "unheld"
         : !last.parked                           ? "running"
         : state == "IO wait"                     ? "socket"
         : state == "syscall" || state == "sleep" ? state
                                                  : "wait";
}

WaitChain::Step step_of(const DetailsIndex& index, const Goroutine& goroutine, const Edge* edge) {
  WaitChain::Step step{goroutine.id, 1, index.snapshot().states[goroutine.state], index.site_of(goroutine),
                       object_text(index, goroutine)};
  if (edge != nullptr) {
    step.role = role_name(edge->role);
  }
  if (edge != nullptr && edge->at != 0) {
    step.role_at = edge->role == Edge::Role::Counterpart ? index.code().site(edge->at) : index.locker_at(edge->at);
  }
  return step;
}

}  // namespace

std::string describe_file(const File& file) {
  constexpr std::array standard{"standard input", "standard output", "standard error"};
  const bool is_pipe = file.name.starts_with("pipe:");
  if (!file.peer.empty()) {
    return file.peer;
  }
  if (file.descriptor >= 0 && file.descriptor < std::ssize(standard)) {
    return standard.at(file.descriptor) + std::string(is_pipe ? ", a pipe" : "");
  }
  return file.name.starts_with('/') ? file.name
                                    : fmt::format("{}descriptor {}",
                                                  is_pipe                            ? "the pipe on "
                                                  : file.name.starts_with("socket:") ? "the socket on "
                                                                                     : "",
                                                  file.descriptor);
}

WaitChain describe_trail(const DetailsIndex& index, const Trail& trail, std::uint64_t count) {
  WaitChain chain{.end = end_of(index, trail), .waiting = count};
  for (std::size_t at = 0; at < trail.goroutines.size(); ++at) {
    const Goroutine& goroutine = *trail.goroutines[at];
    chain.steps.push_back(step_of(index, goroutine, at == 0 ? nullptr : &trail.edges[at - 1]));
    std::string does = activity(index, goroutine);
    if (at == 0 && count > 1 && does.starts_with("waits ")) {
      chain.steps[0].count = count;
      does = counted(count, "goroutine") + " wait" + does.substr(does.find(' '));
    } else if (at == 0) {
      does = fmt::format("goroutine {} {}", goroutine.id, does);
    }
    chain.text += does;
    if (at < trail.edges.size()) {
      const bool closes_cycle = at + 1 == trail.goroutines.size();
      chain.text += joint(index, goroutine, trail.edges[at], closes_cycle, at == 0 && count > 1);
    }
  }
  const Goroutine& last = *trail.goroutines.back();
  if (trail.is_cycle()) {
    chain.back_to = step_of(index, *trail.edges.back().to, &trail.edges.back());
    const auto start = std::ranges::find(trail.goroutines, trail.edges.back().to) - trail.goroutines.begin();
    const bool is_certain = std::ranges::all_of(std::span(trail.edges).subspan(start), &Edge::is_certain);
    const bool is_one_of_many = count > 1 && trail.goroutines.size() == 1;
    chain.text +=
        fmt::format("{}: {}", is_one_of_many ? " and waits for too" : "", is_certain ? "a cycle" : "a likely cycle");
  } else if (const WaitDetails::Lock* lock = index.lock_of(last)) {
    chain.text += lock->is_searched ? ", which no live goroutine seems to hold" : ", whose holder was not found";
  }
  const auto waits_for_lock = [&](const Goroutine* each) { return index.lock_of(*each) != nullptr; };
  const auto last_lock = std::find_if(trail.goroutines.rbegin(), trail.goroutines.rend(), waits_for_lock);
  for (Related& related :
       last_lock != trail.goroutines.rend() ? index.related_to(**last_lock) : std::vector<Related>()) {
    if (related.goroutine == 0) {
      chain.text += chain.suspects.empty() ? "; " + related.message : "";
      chain.suspects.push_back(std::move(related));
    }
  }
  return chain;
}

}  // namespace chanwatch::triage
