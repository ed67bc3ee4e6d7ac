#include <algorithm>

#include "static/ltl/program/running/interpreter.hpp"

namespace chanwatch::data {
namespace {

constexpr std::size_t key_header = 3;

}  // namespace

// The request's operands have been gathered.
const Local* Interpreter::suspend(Op op) {
  key_ = {static_cast<Word>(op), 0, std::ssize(frames_)};
  for (const Frame& frame : frames_) {
    key_.push_back(frame.routine);
    key_.push_back(frame.pc);
    for (const std::uint32_t kept : code_.routines[frame.routine].code[frame.pc].kept) {
      key_.push_back(registers_[frame.base + kept]);
    }
  }
  key_.insert(key_.end(), words_.begin(), words_.end());
  return intern(site());
}

// A goroutine that will never go on needs only its place.
const Local* Interpreter::halt(Op op, std::string_view why, Site where) {
  frames_.clear();
  cells_.clear();
  key_ = {static_cast<Word>(op), 0, 0, store_.make_string(why), where.routine, where.pc};
  return intern(where);
}

const Local* Interpreter::intern(Site where) {
  return &store_.locals.intern(key_, [&](Local& local) {
    local.op = static_cast<Op>(key_[0]);
    local.site = where;
    std::size_t next = key_header;
    const auto hold = [&](Cell cell) {
      if (is_reference(cell)) {
        store_.add_held(key_[next], local.holds);
      }
      ++next;
    };
    for (const Frame& frame : frames_) {
      const Routine& routine = code_.routines[frame.routine];
      local.at = &routine.code[frame.pc];
      local.ahead |= local.at->ahead;
      next += 2;
      for (const std::uint32_t kept : local.at->kept) {
        hold(routine.cells[kept]);
      }
    }
    local.operands = std::span(local.key).subspan(next);
    local.ahead |= local.at != nullptr ? local.at->footprint : Footprint{};
    if (is_on_memory(local.op) && is_global(object_of(local.operands[0]))) {
      local.on_global = local.at->footprint;
    }
    local.can_tear = local.at != nullptr && local.at->can_tear();
    local.keeps_array = local.op == Op::Stretch && keeps_array();
    const bool only_looks = local.op == Op::Load || local.op == Op::Copy || local.op == Op::Length ||
                            (local.op == Op::Communicate && local.at->number != 0);
    local.overtakes = only_looks ? overtaken_writes() : 0;
    local.may_race = local.overtakes != 0 ||
                     (is_on_memory(local.op) && (is_plain(local.at->access) || local.at->access == Access::GroupAdd));
    for (const Cell cell : cells_) {
      hold(cell);
    }
    sort_uniquely(local.holds);
    return local.holds.capacity() * sizeof(ObjectId);
  });
}

// Whether any register but the slice of this Stretch leads to its array.
bool Interpreter::keeps_array() const {
  std::vector<ObjectId> held;
  for (const Frame& frame : frames_) {
    const Routine& owner = code_.routines[frame.routine];
    for (const std::uint32_t kept : owner.code[frame.pc].kept) {
      if (is_reference(owner.cells[kept]) && (&frame != &frames_.back() || kept != owner.code[frame.pc].in[0].at)) {
        store_.add_held(registers_[frame.base + kept], held);
      }
    }
  }
  return std::ranges::count(held, object_of(words_[0])) != 0;
}

// A read sees its own goroutine's writes, so one to the same variable is not overtaken.
std::uint64_t Interpreter::overtaken_writes() const {
  const std::int32_t own = routine().code[frames_.back().pc].variable;
  std::uint64_t classes = 0;
  for (auto frame = frames_.rbegin(); frame != frames_.rend(); ++frame) {
    const Unseen& unseen = code_.routines[frame->routine].code[frame->pc].unseen;
    for (const auto& [variable, written] : unseen.writes) {
      classes |= own != 0 && variable == own ? 0 : written;
    }
    if (!unseen.has_callers) {
      break;
    }
  }
  return classes;
}

const Local* Interpreter::park(const Local& local) {
  key_ = local.key;
  key_[1] = 1;
  return &store_.locals.intern(key_, [&](Local& parked) {
    parked = {.op = local.op,
              .is_parked = true,
              .at = local.at,
              .operands = local.operands,
              .ahead = local.ahead,
              .holds = local.holds,
              .site = local.site,
              .id = parked.id,
              .key = key_};
    return parked.holds.capacity() * sizeof(ObjectId);
  });
}

void Interpreter::restore(const Local& local) {
  frames_.clear();
  registers_.clear();
  auto next = local.key.begin() + key_header;
  for (Word i = 0; i < local.key[2]; ++i) {
    const Frame& frame = frames_.emplace_back(
        Frame{static_cast<std::uint32_t>(next[0]), static_cast<std::uint32_t>(next[1]), registers_.size()});
    next += 2;
    registers_.resize(frame.base + routine().cells.size());
    for (const std::uint32_t kept : routine().code[frame.pc].kept) {
      registers_[frame.base + kept] = *next++;
    }
  }
}

}  // namespace chanwatch::data
