#include "static/fragments/translate/instructions.hpp"

namespace chanwatch::fragments {
namespace {

using checker::Op;

Value channel_of(Emitter& out, NodeId node) {
  if (!out.pass.precision.any_tick || !may_be_stale(out, node)) {
    return out.use(node);
  }
  const Value channel = out.compute(Op::Move, {out.use(node)});
  out.choose({[] {}, [&] { out.move(channel.number, Value::unknown()); }});
  return channel;
}

}  // namespace

bool matters(Emitter& out, NodeId primitive, bool waits) {
  bool own = false;
  bool outside = false;
  for (const Atom atom : out.sets.atoms(primitive)) {
    if (out.scope.inside(atom) != nullptr) {
      own = true;
      if (waits) {
        out.pass.translation.operated.insert(atom.id);
      }
    } else if (atom.kind != Atom::Kind::Known) {
      outside = true;
    }
  }
  out.pass.translation.waits_outside |= waits && outside;
  return own || (!outside && !out.pass.precision.lock && !out.sets.atoms(primitive).empty());
}

bool may_be_stale(Emitter& out, NodeId timer) {
  const bool stale = out.catalog.program().stale_ticks && out.sets.any(timer, [&](Atom atom) {
    const Object* object = out.scope.inside(atom);
    return object != nullptr && object->primitive == Primitive::Timer && object->used &&
           out.scope.call_at(object->made)->targets.front().intrinsic != Intrinsic::AfterFunc;
  });
  out.pass.translation.stale_ticks |= stale;
  return stale;
}

void write_communication(Emitter& out, Spot at) {
  const ir::Value& value = out.value(at.value);
  const NodeId result = out.node(at.value);
  if (const auto made = as_if<ir::MakeChan>(value)) {
    if (out.wants(result)) {
      note_count(out, out.node(made->capacity));
      out.add(Op::NewChannel, {out.use(out.node(made->capacity))}, {out.local_of(result)}).note =
          out.catalog.name_of(out.scope.site(at));
    }
    return;
  }
  const auto send = as_if<ir::Send>(value);
  const Operand channel = out.operand(send ? send->channel : as<ir::Receive>(value).channel);
  const std::uint32_t width = out.width(out.type(channel.type).elem);
  if (!matters(out, channel.node, true)) {
    out.from_outside(result, out.width(value.type));
  } else if (send) {
    const Value message = pack(out, channel.node, 0, out.node(send->value), width);
    out.add(Op::Send, {out.use(channel.node), message});
  } else {
    const checker::Local message = out.local();
    const checker::Local ok = out.local();
    out.add(Op::Receive, {channel_of(out, channel.node)}, {message, ok});
    unpack(out, result, width, channel.node, 0, Value::local(message), Value::local(ok));
    if (out.width(value.type) > width) {
      out.assign(result + width, Value::local(ok));
      out.make_definite(result + width);
    }
  }
}

void write_select(Emitter& out, Spot at) {
  const ir::Value& value = out.value(at.value);
  const NodeId result = out.node(at.value);
  const auto source = as<ir::Select>(value);
  bool relevant = source.cases.empty() && source.blocks && !out.pass.precision.lock;
  for (const ir::SelectCase& each : source.cases) {
    relevant = matters(out, out.node(each.channel), true) || relevant;
  }
  if (!relevant && !out.wants(result, out.width(value.type))) {
    return;
  }
  const checker::Local message = out.local();
  const checker::Local ok = out.local();
  std::vector<checker::Case> cases;
  for (const ir::SelectCase& each : source.cases) {
    const Operand channel = out.operand(each.channel);
    checker::Case& option = cases.emplace_back(checker::Case{.next = out.label(), .position = out.position});
    option.position.line = each.line;
    if (!relevant || !out.is_followed(channel.node)) {
      continue;
    }
    option.channel = channel_of(out, channel.node);
    option.kind = each.sends ? checker::Case::Kind::Send : checker::Case::Kind::Receive;
    if (each.sends) {
      option.message = pack(out, channel.node, 0, out.node(each.value), out.width(out.type(channel.type).elem));
    } else {
      option.received = message;
      option.ok = ok;
    }
  }
  if (!source.blocks) {
    cases.push_back({.kind = checker::Case::Kind::Default, .next = out.label(), .position = out.position});
  }
  checker::Step& select = out.add(relevant ? Op::Select : Op::Choose);
  if (relevant) {
    select.cases = cases;
    select.may_rest =
        cases.empty() && (out.function.name == "main.main" || !out.scope.instances()[at.instance].spawned);
  } else {
    std::ranges::transform(cases, std::back_inserter(select.next), &checker::Case::next);
  }

  const Writer::Label after = out.label();
  NodeId received = result + 2;
  for (std::size_t index = 0; index < cases.size(); ++index) {
    out.place(cases[index].next);
    out.assign(result, number(index < source.cases.size() ? static_cast<std::int64_t>(index) : -1));
    if (index < source.cases.size() && !source.cases[index].sends) {
      const Operand channel = out.operand(source.cases[index].channel);
      const std::uint32_t width = out.width(out.type(channel.type).elem);
      if (cases[index].kind == checker::Case::Kind::Receive) {
        out.assign(result + 1, Value::local(ok));
        out.make_definite(result + 1);
        unpack(out, received, width, channel.node, 0, Value::local(message), Value::local(ok));
      } else {
        out.from_outside(result + 1);
        out.from_outside(received, width);
      }
      received += width;
    }
    out.jump(after);
  }
  out.place(after);
}

}  // namespace chanwatch::fragments
