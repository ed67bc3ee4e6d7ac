#include "monitor/triage/triage.hpp"

#include <algorithm>
#include <numeric>

namespace chanwatch::triage {
namespace {

constexpr std::size_t most_label_values = 8;
constexpr std::size_t most_peers = 8;
constexpr std::size_t most_frames = 128;
constexpr std::size_t most_chains = 32;
constexpr std::size_t most_followed = 4096;

bool is_blocked_write(const DetailsIndex& index, const Goroutine& goroutine) {
  const WaitDetails::File* file = index.file_of(goroutine);
  return goroutine.parked && file != nullptr && file->use == WaitDetails::File::Use::Write;
}

// A healthy program has workers that wait for each other too.
bool is_trouble(const DetailsIndex& index, const Trail& trail, std::uint64_t count, const History& history) {
  const Goroutine& first = *trail.goroutines.front();
  const Goroutine& last = *trail.goroutines.back();
  const auto waits_for_lock = [&](const Goroutine* each) { return index.lock_of(*each) != nullptr; };
  const auto is_steady = [&](const Goroutine* each) { return history.is_steady(*each); };
  if (!std::ranges::all_of(std::span(trail.goroutines).first(std::max<std::size_t>(trail.edges.size(), 1)),
                           is_steady)) {
    return false;
  }
  if (std::ranges::any_of(trail.goroutines, waits_for_lock)) {
    return true;
  }
  if (trail.edges.empty() || !is_steady(&last)) {
    return false;
  }
  // A select that only receives is most likely waiting for another of its channels.
  const auto only_listens = [](const Goroutine* each) {
    return each->wait == Wait::Select && std::ranges::none_of(each->objects, &WaitedObject::sending);
  };
  const auto offers = [](const Goroutine* each) { return std::ranges::any_of(each->objects, &WaitedObject::sending); };
  const bool is_stuck_cycle = trail.is_cycle() && std::ranges::none_of(trail.goroutines, only_listens) &&
                              std::ranges::any_of(trail.goroutines, offers);
  return is_blocked_write(index, last) || is_stuck_cycle || (first.wait == Wait::Send && count > 1);
}

class ChainFinder {
 public:
  ChainFinder(const DetailsIndex& index, const History& history) : index_(index), history_(history) {}

  std::vector<WaitChain> find() {
    gather_queues();
    std::map<std::vector<std::uint32_t>, Ending> endings;  // By the stacks at the end.
    for (const Queue& queue : queues_) {
      Trail trail = trail_from(index_, *queue.example);
      if (trail.is_cycle() && trail.edges.back().to != queue.example &&
          object_of(*trail.edges.back().to) == object_of(*queue.example) &&
          trail.edges.back().to->wait != Wait::WriteLock) {
        trail = trail_from(index_, *trail.edges.back().to);  // The cycle runs through one of its own.
      }
      if (!is_trouble(index_, trail, queue.count, history_)) {
        continue;
      }
      for (const Goroutine* each : trail.goroutines) {
        awaited_by[each] += each == trail.goroutines.front() ? (trail.is_cycle() ? queue.count - 1 : 0) : queue.count;
      }
      Ending& ending = endings[key_of(trail)];
      ending.waiting += queue.count;
      if (std::pair(queue.count, trail.goroutines.size()) > std::pair(ending.count, ending.trail.goroutines.size())) {
        ending = {std::move(trail), queue.count, ending.waiting};
      }
    }
    std::vector<const Ending*> worst;
    std::ranges::transform(endings, std::back_inserter(worst), [](const auto& each) { return &each.second; });
    std::ranges::stable_sort(worst, std::greater(), &Ending::waiting);
    std::vector<WaitChain> chains;
    for (const Ending* ending : std::span(worst).first(std::min(worst.size(), most_chains))) {
      WaitChain& chain = chains.emplace_back(describe_trail(index_, ending->trail, ending->count));
      chain.waiting = ending->waiting;
      chain.is_proven = history_.is_proven(*ending->trail.goroutines.front());
    }
    return chains;
  }

  absl::flat_hash_map<const Goroutine*, std::uint64_t> awaited_by;  // Has all that are on a chain.

 private:
  struct Queue {
    const Goroutine* example = nullptr;
    std::uint64_t count = 0;
  };
  struct Ending {
    Trail trail;
    std::uint64_t count = 0;
    std::uint64_t waiting = 0;
  };

  // Those that wait on one object. A writer that waits for readers is apart from those behind it.
  void gather_queues() {
    absl::flat_hash_map<std::pair<Address, bool>, std::size_t> numbers;
    for (const Goroutine& goroutine : index_.snapshot().goroutines) {
      const Goroutine* user = index_.file_user_before(goroutine);
      if (user == nullptr && index_.lock_of(goroutine) == nullptr && index_.counterparts_of(goroutine).empty()) {
        continue;
      }
      const Address object = user == nullptr ? object_of(goroutine) : Address(user->id.value());
      const bool is_apart = goroutine.wait == Wait::WriteLock || goroutine.wait == Wait::Send;
      const auto [number, added] = numbers.try_emplace({object, is_apart}, queues_.size());
      Queue& queue = added ? queues_.emplace_back(Queue{&goroutine}) : queues_[number->second];
      ++queue.count;
      queue.example = history_.is_steady(*queue.example) ? queue.example : &goroutine;
    }
    std::ranges::stable_sort(queues_, std::greater(), &Queue::count);
    queues_.resize(std::min(queues_.size(), most_followed));
  }

  // Each connection may have a chain of its own, and one stands for them all.
  static std::vector<std::uint32_t> key_of(const Trail& trail) {
    const auto start =
        trail.is_cycle() ? std::ranges::find(trail.goroutines, trail.edges.back().to) : trail.goroutines.end() - 1;
    std::vector<std::uint32_t> stacks;
    std::transform(start, trail.goroutines.end(), std::back_inserter(stacks),
                   [](const Goroutine* each) { return each->stack; });
    std::ranges::sort(stacks);
    return stacks;
  }

  const DetailsIndex& index_;
  const History& history_;
  std::vector<Queue> queues_;
};

struct Group {
  std::vector<std::uint32_t> members;
  std::uint32_t example = 0;
  Signs signs;
  Rank rank;
};

std::vector<Group> group_goroutines(const Snapshot& snapshot, const History& history) {
  std::vector<Group> groups;
  absl::flat_hash_map<std::tuple<std::uint32_t, Pc, bool>, std::size_t> numbers;
  for (std::uint32_t at = 0; at < snapshot.goroutines.size(); ++at) {
    const Goroutine& goroutine = snapshot.goroutines[at];
    if (!goroutine.system && !history.is_proven(goroutine)) {
      const auto [number, added] =
          numbers.try_emplace({goroutine.stack, goroutine.created_at, goroutine.parked}, groups.size());
      (added ? groups.emplace_back() : groups[number->second]).members.push_back(at);
    }
  }
  return groups;
}

// Its example is the one that most wait for, or else the one that has waited longest.
void add_signs(Group& group, const Snapshot& snapshot, const ChainFinder& chains, const History& history) {
  std::tuple<std::uint64_t, bool, bool, std::uint64_t> best;
  group.example = group.members.front();
  group.signs = {.count = group.members.size(), .is_steady = false};
  for (const std::uint32_t member : group.members) {
    const Goroutine& goroutine = snapshot.goroutines[member];
    const auto awaited = chains.awaited_by.find(&goroutine);
    const bool is_in_chain = awaited != chains.awaited_by.end();
    const std::tuple own(is_in_chain ? awaited->second : 0, is_in_chain, goroutine.wait != Wait::None,
                         history.waited(goroutine));
    group.signs.awaited_by += std::get<0>(own);
    group.signs.is_in_chain = group.signs.is_in_chain || is_in_chain;
    group.signs.is_steady = group.signs.is_steady || history.is_steady(goroutine);
    group.signs.waited = std::max(group.signs.waited, std::get<3>(own));
    if (own > best) {
      best = own;
      group.example = member;
    }
  }
  const Goroutine& example = snapshot.goroutines[group.example];
  group.signs.growth =
      history.count_at_first && example.parked ? std::ssize(group.members) - history.count_at_first(example) : 0;
  group.signs.is_idle = example.wait == Wait::None ? std::nullopt : history.is_idle(example);
}

Unproven describe(const DetailsIndex& index, Group& group) {
  const Snapshot& snapshot = index.snapshot();
  const Goroutine& example = snapshot.goroutines[group.example];
  std::vector<SourceFrame> frames = index.frames_of(example);
  frames.resize(std::min(frames.size(), most_frames));
  Unproven listed{.count = group.members.size(),
                  .growth = group.signs.growth,
                  .state = snapshot.states[example.state],
                  .site = index.site_of(example),
                  .standing = group.rank.standing,
                  .rank_reason = std::move(group.rank.reason),
                  .stack = index.code().positions(frames),
                  .related = index.related_to(example),
                  .waited = group.signs.waited == 0 ? std::nullopt : std::optional(group.signs.waited)};
  if (const auto creator =
          example.created_at == 0 ? std::vector<SourceFrame>() : index.code().frames_of(example.created_at);
      !creator.empty()) {
    listed.created_at = index.code().position(creator.front());
  }
  std::iter_swap(group.members.begin(), std::ranges::find(group.members, group.example));
  absl::flat_hash_set<std::uint32_t> labelled;
  for (const std::uint32_t member : group.members) {
    const Goroutine& goroutine = snapshot.goroutines[member];
    listed.goroutines.push_back(goroutine.id);
    if (goroutine.labels != 0 && labelled.insert(goroutine.labels).second) {
      add_labels(listed.labels, snapshot.label_sets[goroutine.labels]);
    }
    const WaitDetails::File* file = index.file_of(goroutine);
    if (file != nullptr && !file->peer.empty() && listed.peers.size() < most_peers &&
        std::ranges::count(listed.peers, file->peer) == 0) {
      listed.peers.push_back(file->peer);
    }
  }
  return listed;
}

}  // namespace

Triage triage(const CodeMap& code, const Snapshot& snapshot, const History& history) {
  const DetailsIndex index(code, snapshot);
  ChainFinder chains(index, history);
  Triage found{chains.find()};
  std::vector<Group> groups = group_goroutines(snapshot, history);
  std::vector<std::string_view> entries;
  absl::flat_hash_map<std::string_view, std::uint64_t> siblings;
  for (Group& group : groups) {
    add_signs(group, snapshot, chains, history);
    siblings[entries.emplace_back(entry_of(code, index.frames_of(snapshot.goroutines[group.example])))] +=
        group.members.size();
  }
  for (std::size_t at = 0; at < groups.size(); ++at) {
    groups[at].signs.siblings_elsewhere = siblings[entries[at]] - groups[at].members.size();
    groups[at].rank = rank_of(index, snapshot.goroutines[groups[at].example], groups[at].signs);
  }
  // Among the idle, the largest group says most. Elsewhere a leak is likelier to have started late.
  std::ranges::sort(groups, std::greater(), [&](const Group& group) {
    const bool is_folded = group.rank.standing >= Unproven::Standing::Idle;
    return std::tuple(-static_cast<int>(group.rank.standing), group.rank.score, is_folded ? group.members.size() : 0,
                      snapshot.goroutines[group.example].id, group.example);
  });
  for (Group& group : groups) {
    found.examples.push_back(group.example);
    found.groups.push_back(describe(index, group));
  }
  return found;
}

void add_holders(Finding& finding, const DetailsIndex& index, const Goroutine& example) {
  std::vector<Related> related = index.lock_of(example) == nullptr ? std::vector<Related>() : index.related_to(example);
  const Trail trail = trail_from(index, example);
  if (std::ranges::any_of(trail.goroutines, [&](const Goroutine* each) { return index.lock_of(*each) != nullptr; })) {
    finding.chain = describe_trail(index, trail, 1).text;
  }
  // Under a guard, the model's guess is of another lock.
  if (!related.empty() && std::ranges::count(finding.related, "guard", &Related::role) == 0) {
    std::erase_if(finding.related, [](const Related& each) { return each.role == "possible-holder"; });
  }
  finding.related.insert(finding.related.begin(), related.begin(), related.end());
}

void add_labels(LabelValues& values, const Labels& labels) {
  for (const auto& [key, value] : labels) {
    if (values[key].size() < most_label_values) {
      values[key].insert(value);
    }
  }
}

}  // namespace chanwatch::triage
