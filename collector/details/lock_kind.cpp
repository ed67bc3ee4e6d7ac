#include "collector/details/lock_kind.hpp"

#include <algorithm>

#include "base/go_names.hpp"

namespace chanwatch::details {

bool LockKind::may_be(Code& code, const CompiledFunction& user, const locks::Change& change) const {
  if (change.reads != reads) return false;
  if (!value) return true;
  const bool is_global = value->term == locks::image_term;
  const bool is_other_global = change.lock.term == locks::image_term;
  if (is_global || is_other_global) return !is_global || !is_other_global || *value == change.lock;
  const std::string other = code.names.of(user, change.sites.empty() ? Pc() : change.sites[0], change.lock);
  return !name.empty() && !other.empty()
             ? name == other
             : value->offset == change.lock.offset || value->offset == 0 || change.lock.offset == 0;
}

bool LockKind::seems_to_be(Code& code, const CompiledFunction& user, const locks::Change& change) const {
  if (!value || !may_be(code, user, change)) return false;
  const Pc site = change.sites.empty() ? Pc() : change.sites[0];
  if (!name.empty() && name == code.names.of(user, site, change.lock)) return true;
  const std::string_view locker = site == 0 ? user.name : locks::locker_at(code.routines.binary(), site).function;
  return value->offset == change.lock.offset &&
         (value->term == locks::image_term) == (change.lock.term == locks::image_term) &&
         (value->term == locks::image_term || packages.contains(package_of(locker)));
}

// Any pointer to a lock has the offset 0.
bool LockKind::has_field_of(Code& code, const CompiledFunction& user, const locks::Change& change) const {
  return change.lock.offset != 0 || locks::locker_at(code.routines.binary(), change.sites[0]).function == function ||
         (!name.empty() && name == code.names.of(user, change.sites[0], change.lock));
}

bool is_in_cond_wait(const Subject& subject, std::uint32_t goroutine) {
  return std::ranges::any_of(subject.stack_of(goroutine).frames, [&](StackFrame frame) {
    const CompiledFunction* function = subject.binary().function_at(frame.pc);
    return function != nullptr && function->name == "sync.(*Cond).Wait";
  });
}

LockKind kind_waited_on(const Subject& subject, std::uint32_t waiter) {
  LockKind kind;
  // Its call is then about the Cond.
  const bool relocks = is_lock_wait(subject.snapshot.goroutines[waiter].wait) && is_in_cond_wait(subject, waiter);
  for (const StackFrame frame : subject.stack_of(waiter).frames) {
    const CompiledFunction* function = subject.binary().function_at(frame.pc);
    kind.is_once = kind.is_once || (function != nullptr && function->name == "sync.(*Once).doSlow");
    if (function == nullptr || !is_lock_user(*function) || !subject.code.routines.is_own_line(frame.pc)) continue;
    kind.function = locks::locker_at(subject.binary(), frame.pc).function;
    kind.packages = {package_of(kind.function), package_of(function->name)};
    const locks::Flow* flow = subject.code.routines.flow_of(*function);
    const auto position = flow == nullptr ? std::nullopt : flow->position_of(frame);
    if (position && position->is_in_call && flow->blocks[position->block].meaning != CallMeaning::Select && !relocks) {
      kind.value = flow->blocks[position->block].object;
      kind.name = subject.code.names.of(*function, frame.pc, *kind.value);
    }
    break;
  }
  return kind;
}

}  // namespace chanwatch::details
