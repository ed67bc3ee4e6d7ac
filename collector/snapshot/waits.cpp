#include "collector/snapshot/waits.hpp"

#include <algorithm>

namespace chanwatch {
namespace {

constexpr std::size_t max_select_cases = 1 << 16;  // The runtime's own limit.
constexpr std::size_t max_sudogs = 1 << 24;
constexpr std::size_t park_depth = 6;  // How far a sync function can be from gopark, with nothing inlined.

auto find_frame(std::span<const UnwoundFrame> frames, std::string_view name) {
  const auto inner = frames.first(std::min(frames.size(), park_depth));
  const auto found = std::ranges::find(inner, name, [](const UnwoundFrame& frame) { return frame.function->name; });
  return found == inner.end() ? std::span<const UnwoundFrame>() : frames.subspan(found - inner.begin());
}

// Plain semaphores also serve the runtime and file descriptors.
bool in_wait_group(std::span<const UnwoundFrame> frames) {
  const auto outer = find_frame(frames, go_runtime::wait_group_acquire);
  return outer.size() > 1 && outer[1].caller == go_runtime::wait_group_wait;
}

std::string_view function_for(WaitReason reason) {
  switch (reason) {
    case WaitReason::Send:
    case WaitReason::NilSend:
      return go_runtime::channel_send;
    case WaitReason::Receive:
    case WaitReason::NilReceive:
      return go_runtime::channel_receive;
    case WaitReason::Select:
      return go_runtime::select;
    case WaitReason::EmptySelect:
      return go_runtime::empty_select;
    case WaitReason::Cond:
      return go_runtime::notify_list_wait;
    default:
      return go_runtime::semaphore_acquire;
  }
}

// Code that links to gopark gives any reason that it likes, and wakes its goroutines in a way of its own.
bool parked_by_runtime(WaitReason reason, std::span<const UnwoundFrame> frames) {
  const auto parker = std::ranges::find_if(frames, [](const UnwoundFrame& frame) { return !frame.parker.empty(); });
  return parker != frames.end() && parker->parker == function_for(reason);
}

// With the scanning flag set, the collector may be moving its stack. In a synctest bubble, time is not the clock's.
bool fully_parked(const GoroutineRecord& g, std::span<const UnwoundFrame> frames) {
  return (g.status == go_runtime::Waiting || g.status == go_runtime::Leaked) && g.m == 0 && !g.in_bubble &&
         !frames.empty() && frames.front().caller == go_runtime::park;
}

}  // namespace

void Waits::recognise(const GoroutineRecord& g, std::span<const UnwoundFrame> frames, Goroutine& goroutine) {
  sudogs_.clear();
  if (!fully_parked(g, frames) || !parked_by_runtime(g.reason, frames)) return;
  const auto accept = [&](Wait wait, Objects objects) {
    if (!objects) return sudogs_.clear();
    goroutine.wait = wait;
    goroutine.objects = std::move(*objects);
  };
  switch (g.reason) {
    case WaitReason::Send:
      return accept(Wait::Send, channels_of(g));
    case WaitReason::Receive:
      return accept(Wait::Receive, channels_of(g));
    case WaitReason::Select:
      return accept(Wait::Select, channels_of(g));
    case WaitReason::NilSend:
      return accept(Wait::NilSend, Objects(std::in_place));
    case WaitReason::NilReceive:
      return accept(Wait::NilReceive, Objects(std::in_place));
    case WaitReason::EmptySelect:
      return accept(Wait::EmptySelect, Objects(std::in_place));
    case WaitReason::Lock:
      return accept(Wait::Lock, semaphore_of(g));
    case WaitReason::ReadLock:
      return accept(Wait::ReadLock, semaphore_of(g));
    case WaitReason::WriteLock:
      return accept(Wait::WriteLock, semaphore_of(g));
    case WaitReason::WaitGroup:
      return accept(Wait::WaitGroup, semaphore_of(g));
    case WaitReason::Semaphore:
      return accept(Wait::WaitGroup, in_wait_group(frames) ? semaphore_of(g) : std::nullopt);
    case WaitReason::Cond:
      return accept(Wait::Cond, notify_list_of(g, frames));
    case WaitReason::NoFinalizers:
    case WaitReason::Other:
      return;
  }
}

// In a running target, a page that was read before a channel was made in it holds rubbish. That costs only this queue.
template <typename Visit>
void Waits::walk(Address sudog, RuntimeLayout::Offset link, Visit visit) {
  while (sudog != 0 && sudog % sizeof(Address) == 0 && walked_sudogs_.size() < max_sudogs &&
         walked_sudogs_.insert(sudog).second) {
    visit(sudog);
    sudog = memory_.pointer(sudog + link);
  }
}

Waits::Objects Waits::channels_of(const GoroutineRecord& g) {
  if (g.being_woken) return std::nullopt;
  std::vector<WaitedObject> objects;
  for (Address sudog = g.waiting; sudog != 0; sudog = memory_.pointer(sudog + layout_.sudog.wait_link)) {
    const Address channel = memory_.pointer(sudog + layout_.sudog.channel);
    if (objects.size() == max_select_cases || channel == 0 || memory_.pointer(sudog + layout_.sudog.g) != g.address) {
      return std::nullopt;
    }
    const auto sending = queued_as_sender(channel, sudog);
    if (!sending || !at_rest(channel, *sending)) return std::nullopt;
    objects.push_back({channel, *sending});
    sudogs_.push_back(sudog);
  }
  if (g.reason != WaitReason::Select && (objects.size() != 1 || objects[0].sending != (g.reason == WaitReason::Send))) {
    return std::nullopt;
  }
  return objects;
}

bool Waits::at_rest(Address channel, bool sending) {
  const auto& field = layout_.channel;
  if (memory_.locked(channel + field.lock) || memory_.read<std::uint32_t>(channel + field.closed) != 0) return false;
  const std::uint64_t count = memory_.word(channel + field.count);
  return sending ? count == memory_.word(channel + field.capacity) : count == 0 && !timer_may_send(channel);
}

bool Waits::timer_may_send(Address channel) {
  const auto& field = layout_.channel;
  const Address timer = field.timer ? memory_.pointer(channel + *field.timer) : Address();
  if (timer != 0 && memory_.word(timer + layout_.timer.when) != 0) return true;
  // Before Go 1.23, and with asynctimerchan=1, the channel does not know its timer.
  if (timers_.arguments.contains(channel)) return true;
  // A timer is disarmed before it sends. Meanwhile, any channel that is shaped like a timer's may be the one.
  return timers_.moving && memory_.word(channel + field.capacity) == 1 &&
         memory_.read<std::uint16_t>(channel + field.element_size) == go_runtime::time_size;
}

// Nothing if the sudog is in neither of the channel's queues.
std::optional<bool> Waits::queued_as_sender(Address channel, Address sudog) {
  const Address first_receiver = memory_.pointer(channel + layout_.channel.first_receiver);
  const Address first_sender = memory_.pointer(channel + layout_.channel.first_sender);
  if (sudog == first_receiver || sudog == first_sender) return sudog == first_sender;
  if (indexed_.insert(channel).second) {
    walk(first_receiver, layout_.sudog.next, [&](Address queued) { sending_[queued] = false; });
    walk(first_sender, layout_.sudog.next, [&](Address queued) { sending_[queued] = true; });
  }
  const auto found = sending_.find(sudog);
  return found != sending_.end() ? std::optional(found->second) : std::nullopt;
}

Waits::Objects Waits::semaphore_of(const GoroutineRecord& g) {
  if (!std::exchange(semaphores_indexed_, true)) index_semaphores();
  const auto found = sleeps_on_.find(g.address);
  // A release adds to the word first, and looks for a waiter afterwards.
  if (found == sleeps_on_.end() || memory_.read<std::uint32_t>(found->second.object) != 0) return std::nullopt;
  sudogs_.push_back(found->second.sudog);
  return std::vector<WaitedObject>{{found->second.object}};
}

// Each root is a tree of addresses, and each node heads the list of those who wait on its address.
void Waits::index_semaphores() {
  std::vector<Address> nodes;
  for (std::uint64_t i = 0; i < go_runtime::semaphore_roots; ++i) {
    const Address root = memory_.loaded(layout_.globals.semtable) + i * go_runtime::semaphore_root_size;
    if (!memory_.locked(root)) nodes.push_back(memory_.pointer(root + go_runtime::semaphore_root_treap));
    while (!nodes.empty()) {
      const Address node = nodes.back();
      nodes.pop_back();
      walk(node, layout_.sudog.wait_link, [&](Address sudog) {
        const Address semaphore = memory_.pointer(sudog + layout_.sudog.element);
        if (semaphore != 0 && semaphore / 8 % go_runtime::semaphore_roots == i) {
          sleeps_on_[memory_.pointer(sudog + layout_.sudog.g)] = {semaphore, sudog};
        }
        if (sudog != node) return;
        nodes.push_back(memory_.pointer(node + layout_.sudog.previous));
        nodes.push_back(memory_.pointer(node + layout_.sudog.next));
      });
    }
  }
}

// Before Go 1.26 only the stack knows the list: it is the saved first argument of the waiting function.
Waits::Objects Waits::notify_list_of(const GoroutineRecord& g, std::span<const UnwoundFrame> frames) {
  const auto outer = find_frame(frames, go_runtime::notify_list_wait);
  const Address list = outer.empty() ? Address() : memory_.pointer(outer.front().arguments);
  if (list == 0 || memory_.locked(list + go_runtime::notify_list_lock)) return std::nullopt;
  if (indexed_.insert(list).second) {
    walk(memory_.pointer(list + go_runtime::notify_list_head), layout_.sudog.next,
         [&](Address sudog) { sleeps_on_[memory_.pointer(sudog + layout_.sudog.g)] = {list, sudog}; });
  }
  const auto found = sleeps_on_.find(g.address);
  if (found == sleeps_on_.end() || found->second.object != list) return std::nullopt;
  sudogs_.push_back(found->second.sudog);
  return std::vector<WaitedObject>{{list}};
}

}  // namespace chanwatch
