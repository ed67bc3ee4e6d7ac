#include "static/ltl/program/wording.hpp"

#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include "static/ltl/program/running/capacity.hpp"

namespace chanwatch::data {
namespace {

using ir::TypeKind;

constexpr Word listed_elements = 32;
constexpr int deepest_reference = 2;

class Describer {
 public:
  Describer(const Model& model, const State& state) : model_(model), types_(model.types), state_(state) {}

  const Word* words_at(Word pointer) const { return state_.words().data() + state_.locate(pointer); }

  std::string value(ir::TypeId type, const Word* words, int depth = 0) const {
    const ir::Type& described = types_[type];
    if (const std::optional<ir::TypeId> content = types_.atomic_content(type)) {
      return value(*content, words, depth);
    }
    if (types_.is_primitive(type)) {
      const stdlib::Type known = types_.in_library(type);
      return stdlib::is_mutex(known)            ? (words[0] != 0   ? "locked"
                                                   : words[1] != 0 ? "read-locked"
                                                                   : "unlocked")
             : known == stdlib::Type::WaitGroup ? std::to_string(words[0])
                                                : types_.name(type);
    }
    if (types_.is_time(type)) {
      return "a time";
    }
    switch (described.kind) {
      case TypeKind::Basic:
        return basic(type, words[0]);
      case TypeKind::Array:
        return list(described.elem, words, described.length, depth);
      case TypeKind::Struct: {
        std::string text;
        for (std::size_t i = 0; i < described.fields.size(); ++i) {
          text += fmt::format("{}{}:{}", i == 0 ? "" : " ", described.fields[i].name,
                              value(described.fields[i].type, words + types_.offset(type, i), depth));
        }
        return "{" + text + "}";
      }
      default:
        return words[0] == 0 ? "nil" : depth == deepest_reference ? "..." : reference(described, words, depth + 1);
    }
  }

  // Such as queue.items[2]. An object with no name gets its type and a number.
  std::string place(Word pointer, std::uint32_t size) const {
    const ObjectKind& kind = model_.code.kinds[state_.layout()[object_of(pointer)].kind];
    std::uint32_t offset = offset_of(pointer);
    const ObjectId object = object_of(pointer);
    std::string text = !kind.name.empty()
                           ? kind.name
                           : fmt::format("({}{} #{}.{})", kind.is_array ? "[]" : "", types_.name(kind.type),
                                         object >> index_bits, object % (1 << index_bits));
    const auto enter_element = [&](std::uint32_t stride) {
      text += fmt::format("[{}]", offset / std::max(stride, 1U));
      offset %= std::max(stride, 1U);
    };
    if (kind.is_array) {
      enter_element(kind.cells.size());
    }
    for (ir::TypeId type = kind.type; !types_.is_primitive(type) && (types_.size(type) > size || size == 1);) {
      const ir::Type& described = types_[type];
      if (described.kind == TypeKind::Array) {
        enter_element(types_.size(described.elem));
        type = described.elem;
      } else if (described.kind == TypeKind::Struct && offset < types_.size(type)) {
        auto field = described.fields.begin();
        for (; offset >= types_.size(field->type); ++field) {
          offset -= types_.size(field->type);
        }
        text.append(".").append(field->name);
        type = field->type;
      } else {
        break;
      }
    }
    return text;
  }

  std::string access(const Local& local) const {
    const Instruction& request = *local.at;
    const bool has_type = request.text.empty() && local.op != Op::Copy;
    const std::string subject = place(local.operands[0], has_type ? types_.size(request.type) : 1);
    const auto shown = [&](const Word* words) { return value(request.type, words); };
    const Word* now = words_at(local.operands[0]);
    const Word* given = local.operands.data() + 1;
    if (!request.text.empty()) {
      return request.text + " " + subject;
    }
    switch (local.op) {
      case Op::Load:
        return fmt::format("reads {} = {}", subject, shown(now));
      case Op::Copy:
        return fmt::format("copies {} to {}",
                           list(request.type, words_at(given[0]), given[1] / types_.size(request.type), 0), subject);
      case Op::Update: {
        const Word next = apply(request.arithmetic, request.integer, *now, *given);
        return fmt::format("changes {} from {} to {}", subject, shown(now), shown(&next));
      }
      case Op::CompareSwap:
        return *now == *given ? fmt::format("changes {} from {} to {}", subject, shown(now), shown(given + 1))
                              : fmt::format("finds that {} is not {}", subject, shown(given));
      default:
        return fmt::format("sets {} = {}", subject, shown(given));
    }
  }

 private:
  std::string basic(ir::TypeId type, Word word) const {
    if (types_.is_string(type)) {
      return word != 0 && !model_.store.box(word).is_comparable
                 ? "a formatted string"
                 : '"' + absl::Utf8SafeCEscape(model_.store.text_of(word)) + '"';
    }
    return types_.is_boolean(type)                              ? (word != 0 ? "true" : "false")
           : types_.integer(type).value_or(Integer{}).is_signed ? std::to_string(word)
                                                                : std::to_string(static_cast<std::uint64_t>(word));
  }

  std::string list(ir::TypeId element, const Word* words, Word count, int depth) const {
    std::string text = "[";
    for (Word i = 0; i < std::min(count, listed_elements); ++i) {
      text.append(i == 0 ? "" : " ").append(value(element, words + i * types_.size(element), depth));
    }
    return text + (count > listed_elements ? " ...]" : "]");
  }

  std::string reference(const ir::Type& type, const Word* words, int depth) const {
    switch (type.kind) {
      case TypeKind::Slice:
        return list(type.elem, words_at(words[0]), words[1], depth);
      case TypeKind::Pointer:
        return words[0] < 0 ? "..." : "&" + value(type.elem, words_at(words[0]), depth);
      case TypeKind::Chan: {
        const Word* channel = words_at(words[0]);
        return (channel[1] != 0 ? "closed chan" : "chan") +
               list(type.elem, channel + channel_header, channel[0], depth);
      }
      case TypeKind::Func:
        return model_.code.routines[model_.store.box(words[0]).subject()].name;
      case TypeKind::Interface: {
        const Box& box = model_.store.box(words[0]);
        return box.tag() == Box::Tag::Opaque ? "an error" : value(box.subject(), box.words().data(), depth);
      }
      default:
        return "...";
    }
  }

  const Model& model_;
  const Types& types_;
  const State& state_;
};

TraceStep step_at(const Model& model, const Local& local, std::uint32_t slot, const char* operation,
                  std::string action) {
  return {GoroutineId(slot), model.position_of(local.site), std::move(action), operation};
}

// Such as a Cond's reading of its own lock.
bool is_inside_primitive(const Model& model, const State& state, const Local& local) {
  const ObjectKind& kind = model.code.kinds[state.layout()[object_of(local.operands[0])].kind];
  return local.at->text.empty() && !kind.is_watched && model.types.in_library(kind.type) == stdlib::Type::Cond;
}

std::vector<TraceStep> channel_steps(const Model& model, const State& state, const Move& move) {
  const Local& local = *state.goroutine(move.slot);
  if (move.way < 0) {
    return {move.way == way_default ? step_at(model, local, move.slot, "select", "takes the default")
                                    : step_at(model, local, move.slot, "run", "begins to wait")};
  }
  const auto step_of = [&](std::uint32_t slot, std::int32_t index, const std::string& what) {
    const Local& mover = *state.goroutine(slot);
    const Case& way = mover.at->cases[index];
    TraceStep step = step_at(
        model, mover, slot, way.sends ? "send" : "receive",
        fmt::format("{} {} {} {}", way.sends ? "sends" : "receives", what, way.sends ? "on" : "from", way.subject));
    const bool is_here = &model.code.routines[mover.site.routine].code[mover.site.pc] == mover.at;
    step.position.line = is_here && way.line != 0 ? way.line : step.position.line;
    return step;
  };
  const Describer describer(model, state);
  const Case& way = local.at->cases[move.way];
  const Word* channel = describer.words_at(local.operands[way.operand]);
  const std::string what = way.is_timer ? "the time"
                           : !way.sends && channel[0] == 0
                               ? "the close"
                               : describer.value(way.element, way.sends ? local.operands.data() + way.operand + 1
                                                                        : channel + channel_header);
  std::vector<TraceStep> steps{step_of(move.slot, move.way, what)};
  if (move.partner != Move::nobody) {
    steps.push_back(step_of(move.partner, move.partner_way,
                            channel[0] == 0 ? what : describer.value(way.element, channel + channel_header)));
  }
  return steps;
}

// Only an answer that Go leaves open is worth a step.
std::vector<TraceStep> capacity_steps(const Model& model, const State& state, const Move& move) {
  const Local& local = *state.goroutine(move.slot);
  const OpenArray array(model.code, state, local.operands[0]);
  if (local.op == Op::FixCapacity ? array.object.spare == 0
                                  : !array.may_or_may_not_hold(local.operands[1]) || appends_alone(state, move.slot)) {
    return {};
  }
  return {step_at(model, local, move.slot, "choose",
                  local.op == Op::FixCapacity
                      ? fmt::format("finds that append gave the capacity {}, as it may", array.least() + move.way)
                      : fmt::format("finds that append left {}room for {} elements, as it may",
                                    move.way == 0 ? "" : "no ", local.operands[1]))};
}

}  // namespace

Values values_in(const Model& model, const State& state) {
  const Describer describer(model, state);
  Values values;
  values.reserve(model.atoms.named.size());
  for (const auto& [variable, address] : model.atoms.named) {
    values.emplace_back(variable->name, describer.value(variable->type, describer.words_at(address)));
  }
  return values;
}

std::vector<TraceStep> steps_of(const Model& model, const State& state, const Move& move) {
  const Local& local = *state.goroutine(move.slot);
  const auto step = [&](const char* operation, std::string action) {
    return std::vector{step_at(model, local, move.slot, operation, std::move(action))};
  };
  if (move.way == way_tear) {
    return step("run", "begins a copy that another goroutine races with");
  }
  switch (local.op) {
    case Op::Communicate:
      return channel_steps(model, state, move);
    case Op::Close:
      return step("close", "closes " + local.at->text);
    case Op::Length:
      return step("read", fmt::format("finds {} in a channel's buffer",
                                      local.operands[0] == 0 ? 0 : state[state.locate(local.operands[0])]));
    case Op::Spawn:
      return step("go", "starts " + model.code.routines[model.store.box(local.operands[0]).subject()].name);
    case Op::Reserve:
    case Op::FixCapacity:
      return capacity_steps(model, state, move);
    case Op::Choose: {
      if (!local.at->text.empty()) {
        return move.way == 0 ? std::vector<TraceStep>() : step("choose", local.at->text);
      }
      const Word chosen = apply(Operator::Add, {}, local.operands[0], move.way);
      return step("choose", "chooses " + Describer(model, state).value(local.at->type, &chosen));
    }
    case Op::Exit:
      return step("exit", model.store.text_of(local.operands[0]));
    case Op::Spin:
      return step("run", "computes for ever");
    case Op::Yield:
      return step("run", "computes");
    default:
      if (!is_on_memory(local.op) || local.at->type == ir::none || is_inside_primitive(model, state, local)) {
        return {};
      }
      return step(!local.at->text.empty() ? "sync"
                  : local.op == Op::Load  ? "read"
                                          : "write",
                  Describer(model, state).access(local));
  }
}

TraceStep wait_of(const Model& model, const State& state, std::uint32_t slot) {
  const Local& local = *state.goroutine(slot);
  std::string what;
  if (local.op != Op::Communicate) {
    what = "on " + Describer(model, state).place(local.operands[0], 1);
  } else if (const std::vector<Case>& cases = local.at->cases; cases.size() == 1) {
    what = (cases[0].sends ? "to send on " : "to receive from ") + cases[0].subject;
  } else {
    what = "in a select";
  }
  return step_at(model, local, slot, "wait", "waits for ever " + what);
}

}  // namespace chanwatch::data
