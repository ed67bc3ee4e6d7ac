#include "static/ltl/program/running/locals.hpp"

#include <algorithm>

namespace chanwatch::data {
namespace {

constexpr std::size_t key_header = 3;

}  // namespace

const Local* LocalCodec::suspend(Op op) {
  key_ = {static_cast<Word>(op), 0, std::ssize(stack_.frames)};
  for (const Frame& frame : stack_.frames) {
    key_.push_back(frame.routine);
    key_.push_back(frame.pc);
    for (const std::uint32_t kept : stack_.code.routines[frame.routine].code[frame.pc].kept) {
      key_.push_back(stack_.all_registers[frame.base + kept]);
    }
  }
  key_.insert(key_.end(), stack_.words.begin(), stack_.words.end());
  return intern(stack_.site());
}

// A goroutine that will never go on needs only its place.
const Local* LocalCodec::halt(Op op, std::string_view why, Site where) {
  stack_.frames.clear();
  stack_.cells.clear();
  key_ = {static_cast<Word>(op), 0, 0, store_.make_string(why), where.routine, where.pc};
  return intern(where);
}

const Local* LocalCodec::intern(Site where) {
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
    for (const Frame& frame : stack_.frames) {
      const Routine& routine = stack_.code.routines[frame.routine];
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
    local.keeps_array = local.op == Op::Reserve && keeps_array();
    const bool only_looks = local.op == Op::Load || local.op == Op::Copy || local.op == Op::Length ||
                            (local.op == Op::Communicate && local.at->number != 0);
    local.overtakes = only_looks ? overtaken_writes() : 0;
    local.may_race = local.overtakes != 0 ||
                     (is_on_memory(local.op) && (is_plain(local.at->access) || local.at->access == Access::GroupAdd));
    for (const Cell cell : stack_.cells) {
      hold(cell);
    }
    sort_uniquely(local.holds);
    return local.holds.capacity() * sizeof(ObjectId);
  });
}

// Whether any register but the slice of this Reserve leads to its array.
bool LocalCodec::keeps_array() const {
  std::vector<ObjectId> held;
  for (const Frame& frame : stack_.frames) {
    const Routine& owner = stack_.code.routines[frame.routine];
    for (const std::uint32_t kept : owner.code[frame.pc].kept) {
      if (is_reference(owner.cells[kept]) &&
          (&frame != &stack_.frames.back() || kept != owner.code[frame.pc].in[0].at)) {
        store_.add_held(stack_.all_registers[frame.base + kept], held);
      }
    }
  }
  return std::ranges::count(held, object_of(stack_.words[0])) != 0;
}

// A read sees its own goroutine's writes, so one to the same variable is not overtaken.
std::uint64_t LocalCodec::overtaken_writes() const {
  const std::int32_t own = stack_.routine().code[stack_.frames.back().pc].variable;
  std::uint64_t classes = 0;
  for (auto frame = stack_.frames.rbegin(); frame != stack_.frames.rend(); ++frame) {
    const BufferedWrites& buffered = stack_.code.routines[frame->routine].code[frame->pc].buffered;
    for (const auto& [variable, written] : buffered.writes) {
      classes |= own != 0 && variable == own ? 0 : written;
    }
    if (!buffered.has_callers) {
      break;
    }
  }
  return classes;
}

const Local* LocalCodec::park(const Local& local) {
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

void LocalCodec::restore(const Local& local) {
  stack_.frames.clear();
  stack_.all_registers.clear();
  auto next = local.key.begin() + key_header;
  for (Word i = 0; i < local.key[2]; ++i) {
    const Frame& frame = stack_.frames.emplace_back(
        Frame{static_cast<std::uint32_t>(next[0]), static_cast<std::uint32_t>(next[1]), stack_.all_registers.size()});
    next += 2;
    stack_.all_registers.resize(frame.base + stack_.routine().cells.size());
    for (const std::uint32_t kept : stack_.routine().code[frame.pc].kept) {
      stack_.all_registers[frame.base + kept] = *next++;
    }
  }
}

}  // namespace chanwatch::data
