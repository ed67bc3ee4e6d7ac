#include "monitor/instances/waiters.hpp"

#include <algorithm>

namespace chanwatch::instances {
namespace {

// The same in every supported release. A primitive of another size is taken to let everything through.
constexpr std::uint32_t mutex_size = 8;
constexpr std::uint32_t rw_mutex_size = 24;
constexpr std::uint32_t reader_count = 16;  // Negative while a writer holds it or waits for it.
constexpr std::uint32_t wait_group_size = 16;
constexpr std::uint32_t group_counter = 4;
constexpr std::uint32_t sign_bit = 31;

}  // namespace

Waiters::Waiters(const Model& model, const ObjectGraph& graph, Objects& objects, Sets& sets, Agenda& agenda,
                 std::function<void(HoldingId)> on_release)
    : model_(model),
      graph_(graph),
      objects_(objects),
      sets_(sets),
      agenda_(agenda),
      on_release_(std::move(on_release)),
      waiting_(graph.holdings.size()),
      ways_by_node_(graph.nodes.size()),
      performed_(graph.nodes.size()) {}

void Waiters::add(HoldingId holding, const Goroutine& goroutine, const Needs& needs) {
  waiting_[holding] = true;
  ++count_;
  for (std::size_t index = 0; index < goroutine.objects.size(); ++index) {
    const ObjectGraph::Pointer& wait = graph_.holdings[holding].waits[index];
    Way way{holding, reference_to(wait), goroutine.objects[index].sending};
    absl::flat_hash_set<ListId> lists;
    for (const Need& need : needs.any_of) {
      const Point& point = model_.points[need.point];
      if ((point.action == Action::Send) == way.sending && lists.insert(point.targets).second) {
        way.releases |= need.releases;
        std::ranges::copy(model_.list(point.targets), std::back_inserter(way.objects));
      }
    }
    std::ranges::sort(way.objects);
    way.objects.erase(std::ranges::unique(way.objects).begin(), way.objects.end());
    const auto is_unplaced = [&](ObjectId object) {
      return std::ranges::binary_search(model_.list(model_.slice.unplaced), object);
    };
    if (way.objects.empty()) {
      return release(holding);
    }
    for (const ObjectId object : way.objects) {
      ways_by_object_[object].push_back(ways_.size());
    }
    if (wait.node != ObjectGraph::no_node) {
      ways_by_node_[wait.node].push_back(ways_.size());
    }
    ways_.push_back(std::move(way));
    if (wait.node != ObjectGraph::no_node && std::ranges::any_of(ways_.back().objects, is_unplaced)) {
      objects_.lose(wait.node);
    }
  }
}

bool Waiters::is_waited_on(const Reference& place, std::uint32_t size) const {
  return std::ranges::any_of(ways_by_node_[place.node],
                             [&](std::uint32_t way) { return may_overlap(place, size, ways_[way].place, 1); });
}

void Waiters::release(HoldingId holding) {
  if (waiting_[holding]) {
    waiting_[holding] = false;
    --count_;
    on_release_(holding);
  }
}

void Waiters::meet(Way& way) {
  way.is_met = true;
  // Whoever has met it gets through as well.
  if (is_followed(way.place) && (way.releases & only(Action::Close)) != 0) {
    note(way.sending ? Action::Send : Action::Receive, way.place);
  }
  release(way.holding);
}

void Waiters::note_loss(NodeId node) {
  for (const std::uint32_t way : ways_by_node_[node]) {
    if (ways_[way].is_met_elsewhere) {
      meet(ways_[way]);
    }
  }
}

void Waiters::allow_shutdown() {
  allows_shutdown_ = true;
  agenda_.wake(shutdown_watchers_);
}

bool Waiters::allows_shutdown() {
  if (!allows_shutdown_) {
    agenda_.watch(shutdown_watchers_);
  }
  return allows_shutdown_;
}

bool Waiters::awaits_shutdown(std::span<const ObjectId> channels) const {
  return !channels.empty() && std::ranges::includes(model_.list(model_.slice.signalled), channels);
}

bool Waiters::counts(const Operation& operation, ObjectId object) const {
  return !operation.is_signal || allows_shutdown_ || !awaits_shutdown({&object, 1});
}

void Waiters::perform(const Operation& operation, Value address) {
  const bool is_held_back = operation.is_signal && !allows_shutdown();
  const auto is_new = [&](const Reference& place) {
    return seen_.emplace(operation.action, operation.size, operation.objects, is_held_back, place).second;
  };
  bool is_elsewhere = address.may_be_other();
  for (const Reference& place : sets_.members(address)) {
    is_elsewhere = is_elsewhere || objects_.is_frame(place.node);
    if (objects_.exists(place.node) && is_new(place)) {
      perform_at(operation, place);
    }
  }
  if (is_elsewhere && !operation.is_placed && is_new({ObjectGraph::no_node})) {
    perform_elsewhere(operation);
  }
}

// Adding to a counter that is not negative cannot bring it to zero.
void Waiters::add_to_group(const Operation& operation, Value address, Value amount) {
  References counted;
  for (const Reference& place : sets_.members(address)) {
    const Contents* state = amount.is_constant() && amount.plain > 0 && operation.size == wait_group_size
                                ? state_of(place, operation.size)
                                : nullptr;
    if (state == nullptr || state->bit(place.offset + group_counter, 4, sign_bit) != false) {
      counted.push_back(place);
    }
  }
  perform(operation, sets_.of(counted, address.plain));
}

void Waiters::note(Action action, const Reference& place) {
  if (std::ranges::count(performed_[place.node], Performed{action, place}) == 0) {
    performed_[place.node].push_back({action, place});
    objects_.wake(place.node);
  }
}

void Waiters::perform_at(const Operation& operation, const Reference& place) {
  note(operation.action, place);
  const std::span<const ObjectId> named = model_.list(operation.objects);
  for (const std::uint32_t index : ways_by_node_[place.node]) {
    Way& way = ways_[index];
    const auto is_named = [&](ObjectId object) {
      return counts(operation, object) && (named.empty() || std::ranges::binary_search(named, object));
    };
    agenda_.spend();
    if (!way.is_met && (way.releases & only(operation.action)) != 0 &&
        may_overlap(place, operation.size, way.place, 1) && std::ranges::any_of(way.objects, is_named)) {
      meet(way);
    }
  }
}

void Waiters::perform_elsewhere(const Operation& operation) {
  const auto reach = [&](ObjectId object) {
    const auto found = ways_by_object_.find(object);
    if (found == ways_by_object_.end() || !counts(operation, object)) {
      return;
    }
    for (const std::uint32_t index : found->second) {
      Way& way = ways_[index];
      way.is_met_elsewhere = way.is_met_elsewhere || (way.releases & only(operation.action)) != 0;
      if (way.is_met_elsewhere && !is_followed(way.place)) {
        meet(way);
      }
    }
  };
  agenda_.spend(model_.list(operation.objects).size() / 4);
  std::ranges::for_each(model_.list(operation.objects), reach);
  // An operation on an unknown object may be on any that escaped.
  for (ObjectId object = 0; operation.objects == 0 && object < model_.objects.size(); ++object) {
    if (model_.objects[object].escaped) {
      reach(object);
    }
  }
}

bool Waiters::is_performed(Action action, const Reference& place) const {
  return std::ranges::any_of(performed_[place.node], [&](const Performed& each) {
    return each.action == action && may_overlap(each.place, 1, place, 1);
  });
}

const Contents* Waiters::state_of(const Reference& place, std::uint32_t size) {
  if (!objects_.exists(place.node)) {
    return nullptr;
  }
  objects_.watch(place.node);
  // In memory with no layout, only the pointers to what is waited on are sure to be followed.
  const bool is_followed_whole = !objects_.is_vague(place.node) || is_waited_on(place, size);
  return objects_.is_out_of_sight(place.node) || place.stride != 0 || !is_followed_whole ||
                 objects_.is_overwritten(place, size)
             ? nullptr
             : &graph_.nodes[place.node].contents;
}

bool Waiters::passes_at(const Operation& operation, const Reference& place) {
  const Contents* state = state_of(place, operation.size);
  if (state == nullptr) {
    return true;
  }
  const bool is_rw = operation.size == rw_mutex_size;
  switch (operation.action) {
    case Action::Lock:
      if ((!is_rw && operation.size != mutex_size) || is_performed(Action::Unlock, place)) {
        return true;
      }
      if (const std::optional<bool> is_held = state->bit(place.offset, 4, 0); is_held != false) {
        return !is_held;
      }
      return !is_rw || is_performed(Action::ReadUnlock, place) ||
             state->is_zero(place.offset + reader_count, 4) != false;
    case Action::ReadLock:
      return !is_rw || is_performed(Action::Unlock, place) ||
             state->bit(place.offset + reader_count, 4, sign_bit) != true;
    case Action::GroupWait:
      return operation.size != wait_group_size || is_performed(Action::GroupAdd, place) ||
             state->is_zero(place.offset + group_counter, 4) != false;
    case Action::CondWait:
      return is_performed(Action::CondWake, place);
    case Action::Send: {
      const std::optional<std::int32_t> count = state->small(graph_.channel.count, 8, false);
      return is_performed(Action::Receive, place) || !count || count != state->small(graph_.channel.capacity, 8, false);
    }
    default:
      return true;
  }
}

bool Waiters::passes(const Operation& operation, Value address, slice::Step step) {
  return address.may_be_other() || std::ranges::any_of(sets_.members(address), [&](const Reference& place) {
           const bool is_open = passes_at(operation, place);
           if (!is_open && takes_lock(operation.action)) {
             objects_.note_guard({place, operation.size, step});
           }
           return is_open;
         });
}

Value Waiters::receives(Value channel) {
  Value ok = channel.may_be_other() ? Value{} : no_value;
  for (const Reference& place : sets_.members(channel)) {
    const Contents* state = state_of(place, 1);
    if (state == nullptr || is_performed(Action::Send, place) || state->is_zero(graph_.channel.count, 8) != true) {
      sets_.absorb(ok, {1});
    }
    if (state == nullptr || is_performed(Action::Close, place) || state->is_zero(graph_.channel.closed, 4) != true) {
      sets_.absorb(ok, {0});
    }
  }
  return ok;
}

// A channel never opens again, even if it is lost.
bool Waiters::is_closed(Value channel) {
  return channel.plain == Value::nothing && channel.set != 0 &&
         std::ranges::all_of(sets_.members(channel), [&](const Reference& place) {
           return objects_.exists(place.node) && graph_.nodes[place.node].element_size &&
                  graph_.nodes[place.node].contents.is_zero(graph_.channel.closed, 4) == false;
         });
}

}  // namespace chanwatch::instances
