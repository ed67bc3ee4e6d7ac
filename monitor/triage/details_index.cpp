#include "monitor/triage/details_index.hpp"

#include <algorithm>

namespace chanwatch::triage {
namespace {

using Evidence = WaitDetails::Holder::Evidence;

constexpr std::size_t most_releasers = 3;

const WaitDetails no_details;

template <typename Map>
typename Map::mapped_type found_in(const Map& map, const typename Map::key_type& key) {
  const auto found = map.find(key);
  return found == map.end() ? typename Map::mapped_type() : found->second;
}

}  // namespace

DetailsIndex::DetailsIndex(const CodeMap& code, const Snapshot& snapshot)
    : code_(code), snapshot_(snapshot), details_(snapshot.details == nullptr ? no_details : *snapshot.details) {
  for (const WaitDetails::Lock& lock : details_.locks) {
    locks_[lock.address] = &lock;
    for (const WaitDetails::Holder& holder : lock.holders) {
      goroutines_[holder.goroutine];
    }
  }
  for (const WaitDetails::Name& name : details_.names) {
    names_[name.object] = name.text;
  }
  for (const WaitDetails::Counterpart& counterpart : details_.counterparts) {
    counterparts_[counterpart.object].push_back(&counterpart);
    goroutines_[counterpart.goroutine];
  }
  for (const WaitDetails::File& file : details_.files) {
    files_[file.goroutine] = &file;
    goroutines_[file.goroutine];
  }
  for (const WaitDetails::Sample& sample : details_.samples) {
    samples_[sample.goroutine] = &sample;
  }
  for (const WaitDetails::Holding& holding : details_.holdings) {
    goroutines_[holding.example];
  }
  for (const Goroutine& goroutine : snapshot.goroutines) {
    if (const auto named = goroutines_.find(goroutine.id); named != goroutines_.end() && goroutine.id != 0) {
      named->second = &goroutine;
    }
    if (goroutine.wait == Wait::WriteLock && object_of(goroutine) != 0) {
      writers_[object_of(goroutine)] = &goroutine;
    }
  }
  for (const WaitDetails::Holding& holding : details_.holdings) {
    if (const Goroutine* example = find(holding.example)) {
      holdings_[example->stack] = &holding;
    }
  }
}

const Goroutine* DetailsIndex::find(GoroutineId id) const { return found_in(goroutines_, id); }

const WaitDetails::Lock* DetailsIndex::lock_of(const Goroutine& waiter) const {
  return is_lock_wait(waiter.wait) ? found_in(locks_, object_of(waiter)) : nullptr;
}

std::vector<const WaitDetails::Counterpart*> DetailsIndex::counterparts_of(const Goroutine& waiter) const {
  std::vector<const WaitDetails::Counterpart*> found;
  for (const WaitedObject& object : waiter.objects) {
    std::ranges::copy_if(found_in(counterparts_, object.address), std::back_inserter(found),
                         [&](const WaitDetails::Counterpart* each) {
                           return each->goroutine != waiter.id && find(each->goroutine) != nullptr;
                         });
  }
  return found;
}

const WaitDetails::File* DetailsIndex::file_of(const Goroutine& goroutine) const {
  return found_in(files_, goroutine.id);
}

const WaitDetails::Holding* DetailsIndex::holding_of(const Goroutine& goroutine) const {
  return found_in(holdings_, goroutine.stack);
}

const Goroutine* DetailsIndex::writer_before(const Goroutine& waiter) const {
  return waiter.wait == Wait::Lock || waiter.wait == Wait::ReadLock ? found_in(writers_, object_of(waiter)) : nullptr;
}

const Goroutine* DetailsIndex::file_user_before(const Goroutine& waiter) const {
  const auto queues = [&](const Goroutine& goroutine) { return snapshot_.states[goroutine.state] == "semacquire"; };
  const WaitDetails::File* own = queues(waiter) ? file_of(waiter) : nullptr;
  for (const WaitDetails::File& file : own == nullptr ? no_details.files : details_.files) {
    const Goroutine* user = find(file.goroutine);
    if (file.descriptor == own->descriptor && file.use == own->use && user != nullptr && !queues(*user)) {
      return user;
    }
  }
  return nullptr;
}

std::optional<bool> DetailsIndex::is_in_loop(Pc call) const {
  return details_.has_loops ? std::optional(std::ranges::binary_search(details_.loops, call)) : std::nullopt;
}

std::vector<SourceFrame> DetailsIndex::frames_of(const Goroutine& goroutine) const {
  const WaitDetails::Sample* sample = found_in(samples_, goroutine.id);
  if (sample == nullptr || !snapshot_.stacks[goroutine.stack].frames.empty()) {
    return code_.frames_of(snapshot_.stacks[goroutine.stack]);
  }
  Stack stack;
  for (const Pc pc : sample->frames) {
    stack.frames.push_back({pc});
  }
  return code_.frames_of(stack);
}

Position DetailsIndex::site_of(const Goroutine& goroutine) const {
  const std::vector<SourceFrame> frames = frames_of(goroutine);
  return frames.empty() && goroutine.created_at != 0 ? code_.site(goroutine.created_at)
                                                     : code_.position(code_.site_of(frames));
}

Position DetailsIndex::locker_at(Pc site) const {
  for (const SourceFrame& frame : site == 0 ? std::vector<SourceFrame>() : code_.frames_of(site)) {
    if (!frame.wrapper && !is_of_sync(frame.function, frame.file)) {
      return code_.position(frame);
    }
  }
  return {};
}

std::string DetailsIndex::name_of_object(const Goroutine& waiter) const {
  if (const std::string_view name = found_in(names_, object_of(waiter)); !name.empty() && waiter.objects.size() == 1) {
    return std::string(name);
  }
  const Model* model = code_.subject().model;
  if (model == nullptr || waiter.objects.size() != 1 || !code_.subject().match.differing.empty()) {
    return {};
  }
  std::set<std::uint32_t> subjects;
  for (const PointId id : code_.points_on_line(code_.site_of(frames_of(waiter)))) {
    if (model->points[id].subject != 0) {
      subjects.insert(model->points[id].subject);
    }
  }
  return subjects.size() == 1 ? model->texts[*subjects.begin()] : "";
}

Related DetailsIndex::describe(const WaitDetails::Holder& holder, const std::string& name, bool reads) const {
  const Position taken = locker_at(holder.taken_at);
  const std::string_view how = reads ? " for reading" : "";
  const Goroutine* goroutine = find(holder.goroutine);
  switch (holder.evidence) {
    case Evidence::Certain:
      return {"holder", taken, fmt::format("goroutine {} holds {}{}, and took it here", holder.goroutine, name, how),
              holder.goroutine};
    case Evidence::CertainOfGoroutine:
      return {"possible-holder", taken,
              fmt::format("goroutine {} holds {}{}, and may have taken it here", holder.goroutine, name, how),
              holder.goroutine};
    case Evidence::Likely:
      return {"possible-holder", taken, fmt::format("goroutine {} may have taken {} here", holder.goroutine, name),
              holder.goroutine};
    case Evidence::WillUnlock:
      return {
          "releaser", goroutine == nullptr ? Position{} : site_of(*goroutine),
          fmt::format("goroutine {} has yet to unlock {}, which it did not take, and is here", holder.goroutine, name),
          holder.goroutine};
    default:
      const Position left = locker_at(holder.left_at);
      return {"possible-holder", taken,
              holder.evidence == Evidence::Returns
                  ? fmt::format("{} can return at {} with {} held", short_name(left), brief(left), name)
                  : fmt::format("a panic in {} at {} would leave {} held, as its unlock is not deferred",
                                short_name(left), brief(left), name)};
  }
}

std::vector<Related> DetailsIndex::related_to(const Goroutine& waiter) const {
  std::vector<Related> related;
  const WaitDetails::Lock* lock = lock_of(waiter);
  const std::string name = lock == nullptr ? "" : name_of_object(waiter);
  for (std::size_t index = 0; lock != nullptr && index < lock->holders.size(); ++index) {
    const WaitDetails::Holder& holder = lock->holders[index];
    Related each = describe(holder, name.empty() ? "the lock" : name, lock->readers > 0);
    if (each.role == "holder" && !related.empty() && related.back().goroutine == each.goroutine) {
      related.back().message +=
          related.back().position == each.position ? "" : fmt::format(", or on line {}", each.position.line);
    } else if (each.position.line != 0) {
      related.push_back(std::move(each));
    }
  }
  for (const WaitDetails::Counterpart* counterpart : counterparts_of(waiter)) {
    if (related.size() < most_releasers) {
      related.push_back({"releaser", code_.site(counterpart->at),
                         fmt::format("goroutine {} would release it here", counterpart->goroutine),
                         counterpart->goroutine});
    }
  }
  return related;
}

}  // namespace chanwatch::triage
