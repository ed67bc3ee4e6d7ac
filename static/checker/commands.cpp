#include "static/checker/commands.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "static/checker/flow.hpp"
#include "static/checker/heap.hpp"

namespace chanwatch::checker {
namespace heap {
namespace {

using Kind = Command::Kind;
using Assignments = std::vector<Assignment>;

class CommandBuilder {
 public:
  CommandBuilder(const System& system, const std::set<Op>& ops, const Procedure& procedure)
      : system_(system), ops_(ops), procedure_(procedure), locations_(procedure.steps.size()) {}

  std::vector<Location> translate() {
    for (StepId id = 0; id < procedure_.steps.size(); ++id) {
      step_ = &procedure_.steps[id];
      here_ = id;
      locations_[id].step = id;
      go_on_at(step_after(*step_, id));
      first_ = result_of(*step_, 0);
      second_ = result_of(*step_, 1);
      translate_step();
    }
    for (Location& location : locations_) {
      for (Command& command : location.commands) {
        command.next = command.next == end ? locations_.size() : command.next;
      }
    }
    return std::move(locations_);
  }

 private:
  static constexpr std::uint32_t end = ~std::uint32_t{0};

  void go_on_at(StepId step) { next_ = step == procedure_.steps.size() ? end : step; }
  Expression operand(std::size_t i) const { return i < step_->operands.size() ? text_of(step_->operands[i]) : "0"; }
  void may_wait() { locations_[here_].waits = !step_->may_rest; }

  Command& when(Expression guard, Assignments assignments = {}, const Expression& first = "0",
                const Expression& second = "0") {
    for (const auto& [local, value] : {std::pair{first_, first}, std::pair{second_, second}}) {
      if (local != discard) {
        assignments.push_back({local, {}, value});
      }
    }
    return locations_[here_].commands.emplace_back(
        Command{Kind::Plain, std::move(guard), std::move(assignments), next_});
  }

  void stop_when(Expression guard, Kind kind) { locations_[here_].commands.push_back({kind, std::move(guard)}); }

  std::uint32_t add_location() {
    locations_.push_back({.step = locations_[here_].step});
    return locations_.size() - 1;
  }

  // Deals with nil and unknown, and returns the condition that the value is a real object.
  Expression skip_nil_and_unknown(const Expression& object, Kind on_nil) {
    when(object + " == UNKNOWN", {}, unknown, unknown);
    if (on_nil == Kind::Plain) {
      when(object + " == 0");
    } else {
      stop_when(object + " == 0", on_nil);
    }
    return object + " >= REF";
  }

  void translate_step() {
    const Op op = step_->op;
    if (op == Op::Move) {
      first_ = second_ = discard;
      Assignments moves;
      for (std::size_t i = 0; i < step_->results.size(); ++i) {
        if (step_->results[i] != discard) {
          moves.push_back({step_->results[i], {}, operand(i)});
        }
      }
      when(always, moves);
    } else if (is_arithmetic(op)) {
      when(always, {}, arithmetic());
    } else if (makes_object(op)) {
      make();
    } else if (op <= Op::CompareAndSwap) {
      on_record();
    } else if (op == Op::Branch || op == Op::Choose) {
      for (std::size_t way = 0; way < step_->next.size(); ++way) {
        go_on_at(step_->next[way]);
        when(op == Op::Choose ? always
             : way == 0       ? operand(0) + " != 0"
                              : format("({0} == 0 || {0} == UNKNOWN)", operand(0)));
      }
    } else if (op == Op::Spawn) {
      Command& command = when(always);
      command.kind = Kind::Spawn;
      std::ranges::transform(step_->operands, std::back_inserter(command.arguments), text_of);
    } else if (op == Op::Exit || op == Op::GiveUp) {
      stop_when(always, op == Op::Exit ? Kind::Exit : Kind::GiveUp);
    } else if (op == Op::Select) {
      select();
    } else if (op == Op::Send) {
      send(operand(0), operand(1));
    } else if (op == Op::Receive) {
      receive(operand(0));
    } else if (op == Op::CondWait) {
      cond_wait();
    } else if (op == Op::Lock) {
      lock(operand(0), always);
    } else {
      on_object(operand(0));
    }
  }

  Expression arithmetic() const {
    const Op op = step_->op;
    const Expression a = operand(0);
    const Expression b = operand(1);
    if (op == Op::Equal || op == Op::NotEqual) {
      return format("ite({0} == UNKNOWN || {1} == UNKNOWN, UNKNOWN, ite({0} {2} {1}, 1, 0))", a, b,
                    op == Op::Equal ? "==" : "!=");
    }
    Expression undefined = format("{} >= UNKNOWN || {} >= UNKNOWN", a, b);
    Expression result;
    if (op == Op::Less || op == Op::LessEqual) {
      return format("ite({}, UNKNOWN, ite({} {} {}, 1, 0))", undefined, a, op == Op::Less ? "<" : "<=", b);
    }
    if (op == Op::Divide || op == Op::Remainder) {
      undefined += format(" || {} == 0", b);
      result = format("{}({}, {})", op == Op::Divide ? "quot" : "rem", a, b);
    } else {
      result = format("({} {} {})", a, op == Op::Add ? '+' : op == Op::Subtract ? '-' : '*', b);
    }
    return format("ite({0} || {1} > {2} || {1} + {2} < 0, UNKNOWN, {1})", undefined, result, system_.integer_limit);
  }

  void make() {
    const Op op = step_->op;
    const Expression first = operand(0);
    const Expression object =
        format("(REF + {} + {})", shared_record + 1 + system_.shared_variables, word("REF", words_used));
    Expression size = std::to_string(words_for(*step_));
    Expression valid = always;
    Expression room = always;
    Assignments words;
    if (op == Op::NewRecord || op == Op::NewChannel) {
      size = format("{} + {}", first, op == Op::NewRecord ? 1 : static_cast<int>(buffer));
      valid = first + " >= 0";
      stop_when(no(valid), Kind::Exit);
    }
    if (op == Op::NewRecord) {
      words.push_back(set(object, 0, first));
      for (int i = 1; i < static_cast<int>(step_->operands.size()); ++i) {
        words.push_back({discard, format("ite({} <= {}, {}, REF)", i, first, address(object, i)),
                         format("ite({} <= {}, {}, 0)", i, first, operand(i))});
      }
    } else if (op == Op::NewChannel) {
      room = word("REF", channels_used) + " < CHANNELS";
      words = {set(object, 0, std::to_string(channel_tag)), set(object, capacity, first),
               set(object, meeting, word("REF", channels_used)), add("REF", channels_used, "1")};
    } else if (op == Op::NewTimer) {
      words = {set(object, 0, std::to_string(timer_tag)), set(object, armed, "1"),
               set(object, periodic, flag(first + " != 0"))};
    } else if (op == Op::NewContext) {
      const auto inherited = [&](int offset) { return format("ite({} >= REF, {}, 0)", first, word(first, offset)); };
      const Expression own = format("{} - REF", address(object, cancelled));
      room = inherited(lineage + longest_list - 1) + " == 0";
      words = {set(object, 0, std::to_string(context_tag)), set(object, lineage, own),
               set(object, deadline,
                   format("ite({} == UNKNOWN || {} != 0, {}, {})", first, operand(1), own, inherited(deadline)))};
      for (int i = 1; i < longest_list; ++i) {
        words.push_back(set(object, lineage + i, inherited(lineage + i - 1)));
      }
    }
    room = both(room, format("{} + {} <= HEAP + REF", object, size));
    words.push_back(add("REF", words_used, size));
    when(both(valid, room), words, object);
    stop_when(both(valid, no(room)), Kind::GiveUp);
  }

  void on_record() {
    const Op op = step_->op;
    const Expression record = operand(0);
    const Expression index = operand(1);
    const Expression real = skip_nil_and_unknown(record, Kind::Exit);
    const Expression size =
        format("ite({} == {}, {}, {})", record, text_of(Operand::shared()), system_.shared_variables, word(record, 0));
    const Expression inside = format("{} && {} >= 0 && {} < {}", real, index, index, size);
    const Expression field = format("{} + {}", record, index);
    const Expression old = word(field, 1);
    stop_when(format("{} && {} < UNKNOWN && {}", real, index, no(inside)), Kind::Exit);
    if (step_->operands[1].kind != Operand::Kind::Constant) {
      stop_when(format("{} && {} >= UNKNOWN", real, index), Kind::GiveUp);
    }
    if (op == Op::Load) {
      when(inside, {}, old);
    } else if (op == Op::FetchAdd) {
      const Expression sum =
          format("ite({0} >= UNKNOWN || {1} >= UNKNOWN || {0} + {1} > {2} || {0} + {1} + {2} < 0, UNKNOWN, {0} + {1})",
                 old, operand(2), system_.integer_limit);
      when(inside, {set(field, 1, sum)}, sum);
    } else if (op == Op::CompareAndSwap) {
      const Expression either = format("{} == UNKNOWN || {} == UNKNOWN", old, operand(2));
      when(format("{} && ({} || {} == {})", inside, either, old, operand(2)), {set(field, 1, operand(3))}, "1");
      when(format("{} && ({} || {} != {})", inside, either, old, operand(2)));
    } else {
      when(inside, {set(field, 1, operand(2))}, old);
    }
  }

  static Expression slot(const Expression& channel, const Expression& count) {
    return format("rem({} + {}, {})", word(channel, head), count, word(channel, capacity));
  }

  Command& meet(Kind kind, const Expression& channel) {
    Command& command = when(
        format("{} && {} == 0 && {} == 0", is(channel, channel_tag), word(channel, capacity), word(channel, closed)),
        {}, "message@", "1");
    command.kind = kind;
    command.channel = word(channel, meeting);
    return command;
  }

  // This and the next return the condition that rules out a default.
  Expression send(const Expression& channel, const Expression& message) {
    may_wait();
    const Expression is_closed = format("{} && {} != 0", is(channel, channel_tag), word(channel, closed));
    const Expression has_room = format("{} && {} == 0 && {} < {}", is(channel, channel_tag), word(channel, closed),
                                       word(channel, length), word(channel, capacity));
    when(channel + " == UNKNOWN");
    stop_when(is_closed, Kind::Panic);
    when(has_room, {set(format("{} + {}", channel, slot(channel, word(channel, length))), buffer, message),
                    add(channel, length, "1")});
    meet(Kind::Send, channel).arguments = {message};
    return format("({}) || ({})", is_closed, has_room);
  }

  Expression receive(const Expression& channel) {
    may_wait();
    const Expression front = format("{} + {}", channel, word(channel, head));
    const Expression is_drained =
        format("{} && {} != 0 && {} == 0", is(channel, channel_tag), word(channel, closed), word(channel, length));
    Expression ready = format("({}) || ({})", holds_messages(channel), is_drained);
    when(channel + " == UNKNOWN", {}, unknown, unknown);
    when(holds_messages(channel),
         {set(front, buffer, "0"), set(channel, head, slot(channel, "1")), add(channel, length, "(0 - 1)")},
         word(front, buffer), "1")
        .channel = channel;
    when(is_drained);
    meet(Kind::Receive, channel);
    if (ops_.contains(Op::NewTimer)) {
      when(format("{} && {} != 0", is(channel, timer_tag), word(channel, armed)),
           {set(channel, armed, word(channel, periodic))}, unknown, "1");
    }
    if (ops_.contains(Op::NewContext)) {
      see_context_end(channel, "0");
      ready += format(" || ({} && {})", is(channel, context_tag), is_cancelled(channel));
    }
    return ready;
  }

  void see_context_end(const Expression& context, const Expression& result) {
    when(both(is(context, context_tag), is_cancelled(context)), {}, result);
    when(format("{} && !{} && {} != 0", is(context, context_tag), is_cancelled(context), word(context, deadline)),
         {{discard, "REF + " + word(context, deadline), "1"}}, result);
  }

  void select() {
    may_wait();
    Expression ready = "false";
    for (const bool defaults : {false, true}) {
      for (const Case& option : step_->cases) {
        if ((option.kind == Case::Kind::Default) != defaults) {
          continue;
        }
        go_on_at(option.next);
        first_ = option.kind == Case::Kind::Receive ? option.received : discard;
        second_ = option.kind == Case::Kind::Receive ? option.ok : discard;
        if (option.kind == Case::Kind::Send) {
          ready += " || " + send(text_of(option.channel), text_of(option.message));
        } else if (option.kind == Case::Kind::Receive) {
          ready += " || " + receive(text_of(option.channel));
        } else {
          when(defaults ? no(ready) : always);
          locations_[here_].polls |= defaults;
        }
      }
    }
  }

  void lock(const Expression& mutex, const Expression& allowed) {
    may_wait();
    const Expression is_free = format("{} && {} >= REF && {} == 0", allowed, mutex, word(mutex, writer));
    const Expression no_readers = word(mutex, readers) + " == 0";
    when(format("{} && {} == UNKNOWN", allowed, mutex));
    stop_when(mutex + " == 0", Kind::Exit);
    when(both(is_free, no_readers), {set(mutex, writer, "2")});
    if (ops_.contains(Op::RLock) || ops_.contains(Op::TryRLock)) {
      const std::uint32_t draining = add_location();
      when(both(is_free, no(no_readers)), {set(mutex, writer, "1")}).next = draining;
      here_ = draining;
      may_wait();
      when(no_readers, {set(mutex, writer, "2")});
    }
  }

  // A Cond is the count of its sleepers, and then who they are.
  void cond_wait() {
    const Expression cond = operand(0);
    const Expression mutex = operand(1);
    const Expression held = format("({0} == UNKNOWN || ({0} >= REF && {1} == 2))", mutex, word(mutex, writer));
    const Assignment unlock{discard, format("ite({0} >= REF, {0}, REF)", mutex), "0"};
    const Expression room = format("{} < {}", word(cond, 0), longest_list);
    const std::uint32_t asleep = add_location();
    stop_when(format("({} == 0 || {} == 0)", cond, mutex), Kind::Exit);
    stop_when(format("{} != 0 && {} != 0 && !{}", cond, mutex, held), Kind::Misuse);
    stop_when(format("{} >= REF && {}", cond, no(room)), Kind::GiveUp);
    when(format("{} == UNKNOWN && {}", cond, held), {unlock}).next = asleep;
    when(format("{} >= REF && {} && {}", cond, held, room),
         {unlock, set(format("{} + {}", cond, word(cond, 0)), 1, "self@"), add(cond, 0, "1")})
        .next = asleep;
    here_ = asleep;
    lock(mutex,
         format("({} == UNKNOWN || !{})", cond, any_of_list([&](int i) { return word(cond, 1 + i) + " == self@"; })));
  }

  void wake(const Expression& real, const Expression& cond) {
    const bool all = step_->op == Op::Broadcast;
    Assignments words{set(cond, 0, all ? "0" : format("ite({0} == 0, 0, {0} - 1)", word(cond, 0)))};
    for (int i = 1; i <= longest_list; ++i) {
      words.push_back(set(cond, i, all || i == longest_list ? "0" : word(cond, i + 1)));
    }
    when(real, words);
  }

  void on_object(const Expression& object) {
    const Op op = step_->op;
    const bool accepts_nil = op == Op::Length || op == Op::Capacity || op == Op::Cancel || op == Op::Cancelled;
    const Expression real = skip_nil_and_unknown(object, accepts_nil       ? Kind::Plain
                                                         : op == Op::Close ? Kind::Misuse
                                                                           : Kind::Exit);
    const auto having = [&](int offset, const char* test) {
      return format("{} && {} {}", real, word(object, offset), test);
    };
    switch (op) {
      case Op::Close:
        when(having(closed, "== 0"), {set(object, closed, "1")});
        return stop_when(having(closed, "!= 0"), Kind::Panic);
      case Op::Length:
      case Op::Capacity:
        when(real, {},
             format("ite({}, {}, 0)", is(object, channel_tag), word(object, op == Op::Length ? length : capacity)));
        return;
      case Op::Cancel:
        when(real, {set(object, cancelled, "1")});
        return;
      case Op::Cancelled:
        when(both(real, no(is_cancelled(object))));
        return see_context_end(object, "1");
      case Op::StopTimer:
      case Op::ResetTimer:
        when(real, {set(object, armed, op == Op::ResetTimer ? "1" : "0")}, word(object, armed));
        return;
      case Op::Unlock:
        when(having(writer, "== 2"), {set(object, writer, "0")});
        return stop_when(having(writer, "!= 2"), Kind::Misuse);
      case Op::RUnlock:
        when(having(readers, "> 0"), {add(object, readers, "(0 - 1)")});
        return stop_when(having(readers, "== 0"), Kind::Misuse);
      case Op::RLock:
        when(having(writer, "== 0"), {add(object, readers, "1")});
        return may_wait();
      case Op::TryRLock:
        when(having(writer, "== 0"), {add(object, readers, "1")}, "1");
        when(having(writer, "!= 0"));
        return;
      case Op::TryLock: {
        const Expression is_free = format("{} == 0 && {} == 0", word(object, writer), word(object, readers));
        when(both(real, is_free), {set(object, writer, "2")}, "1");
        when(both(real, no(is_free)));
        return;
      }
      case Op::WaitGroupAdd:
        when(format("{} && {} < UNKNOWN && {} + {} >= 0", real, operand(1), word(object, 0), operand(1)),
             {add(object, 0, operand(1))});
        stop_when(format("{} && {} >= UNKNOWN", real, operand(1)), Kind::GiveUp);
        return stop_when(format("{} && {} + {} < 0", real, word(object, 0), operand(1)), Kind::Misuse);
      case Op::WaitGroupWait:
        when(having(0, "== 0"));
        return may_wait();
      case Op::OnceBegin:
        when(having(0, "== 0"), {set(object, 0, "1")}, "1");
        when(having(0, "== 2"));
        return may_wait();
      case Op::OnceEnd:
        when(real, {set(object, 0, "2")});
        return;
      default:
        return wake(real, object);
    }
  }

  const System& system_;
  const std::set<Op>& ops_;  // All that the system has.
  const Procedure& procedure_;
  std::vector<Location> locations_;

  // What the commands now being added share.
  const Step* step_ = nullptr;
  std::uint32_t here_ = 0;
  std::uint32_t next_ = 0;
  Local first_ = discard;
  Local second_ = discard;
};

}  // namespace
}  // namespace heap

CommandProgram to_commands(const System& flat) {
  std::set<Op> ops;
  for (const Procedure& procedure : flat.procedures) {
    for (const Step& step : procedure.steps) {
      ops.insert(step.op);
    }
  }
  CommandProgram program = heap::with_room_for(flat);
  for (const Procedure& procedure : flat.procedures) {
    program.procedures.push_back(heap::CommandBuilder(flat, ops, procedure).translate());
  }
  return program;
}

Expression holds_messages(const Expression& address) {
  return heap::both(heap::is(address, heap::channel_tag), heap::word(address, heap::length) + " > 0");
}

std::string owned_by(std::string_view expression, std::string_view owner) {
  std::string text;
  for (const char letter : expression) {
    letter == '@' ? text += owner : text += letter;
  }
  return text;
}

}  // namespace chanwatch::checker
