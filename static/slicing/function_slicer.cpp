#include "static/slicing/function_slicer.hpp"

#include "static/go/control_flow.hpp"

namespace chanwatch::slicing {
namespace {

constexpr std::size_t largest_small = 400;  // In SSA values. The compiler's budget is 80 nodes of syntax.

constexpr std::size_t most_derived = 16;

// How many values it has, if the compiler may inline it.
std::optional<std::size_t> size_if_inlined(const ir::Function& function) {
  const std::vector<bool> compiled = compiled_blocks(function);
  std::size_t size = 0;
  for (std::size_t block = 0; block < compiled.size(); ++block) {
    for (ir::ValueId at = function.blocks[block].first; compiled[block] && at < function.blocks[block].end;
         ++at, ++size) {
      if (ir::is_call(function.values[at], ir::CallMode::Go) || ir::is_call(function.values[at], ir::CallMode::Defer)) {
        return std::nullopt;
      }
    }
  }
  return size;
}

slice::Operand operand_of(const ir::Const& constant, slice::Kind kind) {
  if (constant.is_nil || kind != slice::Kind::Scalar) {
    return constant.is_nil ? slice::constant(0) : slice::unknown;
  }
  const std::optional<bool> truth = constant.boolean();
  const std::optional<std::int64_t> number = truth ? std::optional<std::int64_t>(*truth ? 1 : 0) : constant.integer();
  if (!number) {
    return slice::unknown;
  }
  return *number >= slice::least_constant && *number <= slice::greatest_constant
             ? slice::constant(static_cast<std::int32_t>(*number))
             : slice::non_zero;
}

}  // namespace

slice::Function FunctionSlicer::translate() && {
  slice::Function record;
  declare(record);
  if (context_.places.is_replaced(id_)) {
    emit_replacement();
  } else if (context_.sites.is_reached(id_)) {
    emit_blocks();
  }
  emitter_.finish(record, recovery_);
  return record;
}

void FunctionSlicer::declare(slice::Function& record) {
  slice::Slice& code = context_.model.slice;
  for (ir::ValueId at = 0; at < function_.params + function_.captures; ++at) {
    if (at < function_.params || function_.kind == ir::FunctionKind::Wrapper) {
      operands_[at] = emitter_.add_registers(value(at).type);
    } else if (storage(at) == Places::Storage::Constant) {
      operands_[at] = emitter_.add_registers(type_of(at).elem);
    } else {
      operands_[at] = {emitter_.add_register(TypeTable::id(value(at).type), slice::Register::Variable)};
    }
    record.parameters = at < function_.params ? emitter_.register_count() : record.parameters;
  }
  record.captures = emitter_.register_count() - record.parameters;
  record.receiver = function_.params > 0 ? TypeTable::id(value(0).type) : 0;
  record.signature = TypeTable::id(function_.signature);
  std::vector<std::uint32_t> results;
  for (const ir::TypeId result : program_.types[function_.signature].results) {
    for (const slice::Cell& leaf : types_.leaves(result)) {
      results.push_back(leaf.type);
    }
  }
  record.results = add_run(code, results);
  std::vector<std::uint32_t> spans;
  for (const auto& [first, last] : ir::statement_spans(function_)) {
    spans.insert(spans.end(), {first, last});
  }
  record.spans = add_run(code, spans);
  std::vector<std::uint32_t> bodies;
  for (ir::ValueId at = 0; at < std::ssize(function_.values); ++at) {
    if (const ir::FunctionId body = ir::loop_body_of(program_, function_, value(at)); body != ir::none) {
      bodies.push_back(body);
    }
    if ((value(at).op == ir::Op::Alloc || value(at).op == ir::Op::Capture) &&
        storage(at) == Places::Storage::Constant) {
      record.flags |= slice::Function::Boxes;
    }
  }
  record.bodies = add_run(code, bodies);
  record.captured = add_run(code, captured_functions());

  bool generic = false;
  for (ir::FunctionId outer = id_; outer != ir::none; outer = program_.functions[outer].parent) {
    generic = generic || !program_.functions[outer].type_arguments.empty();
  }
  const stdlib::Function& known = context_.analysis.known(id_);
  const auto flag = [&](bool set, slice::Function::Flag which) { record.flags |= set ? which : 0U; };
  flag(function_.kind == ir::FunctionKind::Wrapper, slice::Function::Wrapper);
  flag(generic || context_.model.functions[id_].file == no_id || context_.places.is_replaced(id_),
       slice::Function::Unnamed);
  flag(function_.parent != ir::none, slice::Function::Literal);
  flag(size_if_inlined(function_).value_or(SIZE_MAX) <= largest_small, slice::Function::Small);
  flag(context_.sites.is_reached(id_) &&
           std::ranges::any_of(function_.values,
                               [&](const ir::Value& each) {
                                 const auto named = ir::as_if<ir::FunctionValue>(each);
                                 return named && context_.analysis.known(named->function).is(stdlib::Operation::Goexit);
                               }),
       slice::Function::CallsGoexit);
  flag(habits_.fetches(id_), slice::Function::Fetches);
  flag(known.has(stdlib::Accepts), slice::Function::Accepts);
  flag(known.has(stdlib::EndsListening), slice::Function::EndsListening);
  flag(known.has(stdlib::DeliversSignals), slice::Function::DeliversSignals);
}

// The compiler sees through a variable that is set once, and through the calls that it inlines, but not through memory.
std::vector<std::uint32_t> FunctionSlicer::captured_functions() {
  std::vector<std::uint32_t> found;
  for (ir::ValueId at = function_.params; at < function_.params + function_.captures; ++at) {
    if (storage(at) != Places::Storage::Constant || program_.types[type_of(at).elem].kind != ir::TypeKind::Func) {
      continue;
    }
    const auto [owner, variable] = context_.places.origin(id_, at);
    const ir::Function& outer = program_.functions[owner];
    const ir::ValueId first = context_.places.constant_of(owner, variable);
    const auto load = ir::as_if<ir::Load>(outer.values[first]);
    if (first < outer.params ? size_if_inlined(outer).has_value()
                             : !load || !is_part_address(outer.values[load->address])) {
      std::ranges::copy(context_.sites.functions(owner, first), std::back_inserter(found));
    }
  }
  return found;
}

// Reflection may have copied it, unexported fields and all, from memory that is not followed.
void FunctionSlicer::add_copies(ir::TypeId type, std::span<const slice::Operand> leaves) {
  if (types_.kind(type) < slice::Kind::Struct) {
    return;
  }
  for (std::size_t index = 0; const slice::Cell& cell : types_.leaves(type)) {
    const slice::Operand leaf = leaves[index++];
    emitter_.emit({.op = slice::Op::Join}, {leaf, emitter_.load(slice::non_zero, cell)}, {leaf});
  }
}

void FunctionSlicer::emit_replacement() {
  std::vector<LibraryCall::Argument> arguments;
  arguments.reserve(function_.params);
  for (ir::ValueId at = 0; at < function_.params; ++at) {
    arguments.push_back({operands(at), value(at).type});
  }
  LibraryCall::Target target;
  LibraryCall::Statement statement;
  if (function_.params > 0 && type_of(0).kind == ir::TypeKind::Pointer) {
    target = {.base = operand(0), .key = context_.places.key(Places::Class::Pointee, type_of(0).elem)};
    statement.shared = context_.analysis.escapes().is_revealed(type_of(0).elem);
  }
  Operands results;
  for (const ir::TypeId result : program_.types[function_.signature].results) {
    const Operands leaves = emitter_.add_registers(result);
    results.insert(results.end(), leaves.begin(), leaves.end());
  }
  LibraryCall(context_, emitter_, id_, statement).emit(std::move(arguments), target, results);
  emitter_.emit({.op = slice::Op::Return}, results);
}

bool FunctionSlicer::may_recover(ir::FunctionId id) const {
  const ir::Function& function = program_.functions[id];
  for (ir::ValueId at = 0; at < std::ssize(function.values); ++at) {
    const ir::FunctionId body = ir::loop_body_of(program_, function, function.values[at]);
    if ((body != ir::none && may_recover(body)) ||
        (ir::is_call(function.values[at], ir::CallMode::Defer) && context_.sites.may_recover(id, at))) {
      return true;
    }
  }
  return false;
}

void FunctionSlicer::emit_blocks() {
  const ir::Edges next = ir::successors(function_);
  std::vector<bool> reached(function_.blocks.size());
  ir::mark_reachable(next, 0, reached);
  const bool recovers = may_recover(id_);
  if (recovers) {
    // SSA has a block for that, which nothing leads to. Without one, the results are not known.
    recovery_ = static_cast<ir::BlockId>(std::ranges::find(reached, false) - reached.begin());
    reached.push_back(false);
    reached[recovery_] = true;
  }
  habit_flags_ = habits_.flags_of(id_);
  for (std::size_t block = 0; block < reached.size(); ++block) {
    emitter_.add_label();
  }
  for (ir::ValueId at = 0; at < function_.params && context_.sites.is_called_by_reflection(id_); ++at) {
    add_copies(value(at).type, operands(at));
  }
  for (ir::BlockId block = 0; block < std::ssize(function_.blocks); ++block) {
    emitter_.place(block);
    for (ir::ValueId at = function_.blocks[block].first; reached[block] && at < function_.blocks[block].end; ++at) {
      emit_pending(value(at));
      emitter_.set_line(value(at).line);
      if (const auto test = ir::as_if<ir::If>(value(at))) {
        emit_branch(block, test->condition);
      } else if (value(at).op == ir::Op::Jump) {
        emit_edge(block, function_.blocks[block].next[0]);
      } else {
        emit(at);
      }
    }
  }
  if (recovery_ == std::ssize(function_.blocks)) {
    emitter_.place(recovery_);
    emitter_.emit({.op = slice::Op::Return});
  }
}

void FunctionSlicer::emit_edge(ir::BlockId from, ir::BlockId to) {
  Operands sources;
  Operands phis;
  for (ir::ValueId at = function_.blocks[to].first; value(at).op == ir::Op::Phi; ++at) {
    if (is_followed(at)) {
      const Operands taken = operands(ir::as<ir::Phi>(value(at)).from(from));
      const Operands given = operands(at);
      sources.insert(sources.end(), taken.begin(), taken.end());
      phis.insert(phis.end(), given.begin(), given.end());
      sources.resize(phis.size(), slice::constant(0));
    }
  }
  emitter_.emit({.op = slice::Op::Move}, std::move(sources), std::move(phis));
  emitter_.jump(to);
}

void FunctionSlicer::emit_branch(ir::BlockId block, ir::ValueId condition) {
  const std::vector<std::int32_t>& next = function_.blocks[block].next;
  std::array<Emitter::Label, 2> ways{};
  for (std::size_t way = 0; way < ways.size(); ++way) {
    bool moves = false;
    for (ir::ValueId at = function_.blocks[next[way]].first; value(at).op == ir::Op::Phi; ++at) {
      moves = moves || is_followed(at);
    }
    ways.at(way) = moves ? emitter_.add_label() : next[way];
  }
  emitter_.branch(operand(condition), ways[0], ways[1]);
  for (std::size_t way = 0; way < ways.size(); ++way) {
    if (std::cmp_not_equal(ways.at(way), next[way])) {
      emitter_.place(ways.at(way));
      emit_edge(block, next[way]);
    }
  }
}

// A counter is soon any number, so only the states that a phi chooses among are worth a register.
bool FunctionSlicer::is_followed(ir::ValueId at) const {
  if (!ir::scalar_of(program_, value(at).type).is_integer()) {
    return !types_.leaves(value(at).type).empty();
  }
  return std::ranges::none_of(value(at).uses(), [&](ir::ValueId edge) {
    return value(edge).op == ir::Op::BinOp || value(edge).op == ir::Op::Builtin || value(edge).op == ir::Op::Phi;
  });
}

slice::Operand FunctionSlicer::operand(ir::ValueId at) {
  const Operands leaves = operands(at);
  return leaves.empty() ? slice::unknown : leaves.front();
}

Operands FunctionSlicer::operands(ir::ValueId at) {
  if (operands_[at]) {
    return *operands_[at];
  }
  const ir::Value& used = value(at);
  const slice::TypeId type = TypeTable::id(used.type);
  if (types_.leaves(used.type).empty()) {
    return {};
  }
  switch (used.op) {
    case ir::Op::Const:
      return Operands(types_.leaves(used.type).size(), operand_of(ir::as<ir::Const>(used), types_.kind(used.type)));
    case ir::Op::Global:
      return {emitter_.compute(
          {.op = slice::Op::Global, .x = static_cast<std::uint32_t>(ir::as<ir::GlobalAddress>(used).global)}, {},
          type)};
    case ir::Op::Function:
      return {emitter_.compute(
          {.op = slice::Op::Closure, .x = static_cast<std::uint32_t>(ir::as<ir::FunctionValue>(used).function)}, {},
          type)};
    case ir::Op::FieldAddr:
    case ir::Op::IndexAddr: {
      const Access place = access(at);
      const slice::Operand base = operand(place.root);
      return {!slice::is_register(base)
                  ? slice::non_zero
                  : emitter_.compute({.op = slice::Op::Offset, .x = place.offset, .y = place.stride}, {base}, type)};
    }
    case ir::Op::Slice:
      return {operand(ir::as<ir::Slice>(used).base)};
    case ir::Op::SliceToArrayPointer: {
      // The slice may begin at any element.
      const ir::ValueId from = ir::as<ir::Conversion>(used).x;
      const auto stride = static_cast<std::uint32_t>(types_.bytes().size(type_of(from).elem));
      return {slice::is_register(operand(from))
                  ? emitter_.compute({.op = slice::Op::Offset, .y = stride}, {operand(from)}, type)
                  : slice::unknown};
    }
    case ir::Op::ChangeType:
    case ir::Op::ChangeInterface: {
      Operands same = operands(ir::as<ir::Conversion>(used).x);
      same.resize(types_.leaves(used.type).size(), slice::unknown);
      return same;
    }
    case ir::Op::Load: {
      const ir::ValueId address = ir::as<ir::Load>(used).address;
      if (storage(address) == Places::Storage::Constant) {
        return operands(address);
      }
      break;
    }
    default:
      break;
  }
  if (used.op == ir::Op::Alloc && storage(at) == Places::Storage::Constant) {
    return operands(context_.places.constant_of(id_, at));
  }
  return *(operands_[at] = find_operands(at));
}

Operands FunctionSlicer::leaves_of_part(ir::ValueId whole, std::size_t field, ir::TypeId type) {
  const Operands all = operands(whole);
  const std::size_t first = types_.first_leaf(value(whole).type, field);
  Operands part(all.begin() + first, all.begin() + first + types_.leaf_count(value(whole).type, field));
  part.resize(types_.leaves(type).size(), slice::unknown);
  return part;
}

Operands FunctionSlicer::find_operands(ir::ValueId at) {
  const ir::Value& used = value(at);
  Operands nothing(types_.leaves(used.type).size(), slice::unknown);
  switch (used.op) {
    case ir::Op::Extract:
      return leaves_of_part(ir::as<ir::Extract>(used).tuple, ir::as<ir::Extract>(used).index, used.type);
    case ir::Op::Field:
      return leaves_of_part(ir::as<ir::FieldAccess>(used).base, ir::as<ir::FieldAccess>(used).field, used.type);
    case ir::Op::Range:
      return nothing;
    case ir::Op::Phi:
      if (std::ranges::any_of(used.uses(), [&](ir::ValueId edge) { return is_declared(value(edge)); })) {
        return {emitter_.add_register(TypeTable::id(used.type), slice::Register::Variable)};
      }
      return is_followed(at) ? emitter_.add_registers(used.type) : nothing;
    case ir::Op::Alloc:
      if (storage(at) == Places::Storage::Local) {
        // The compiler's escape analysis ignores the order of statements, and may still move it to the heap.
        return emitter_.add_registers(type_of(at).elem, slice::Register::Large);
      }
      return {emitter_.add_register(TypeTable::id(used.type),
                                    context_.places.has_no_alias(id_, at) ? slice::Register::Variable : 0U)};
    case ir::Op::BinOp:
      return ir::is_comparison(ir::as<ir::BinOp>(used).op) || ir::as<ir::BinOp>(used).op == ir::Operator::And
                 ? emitter_.add_registers(used.type)
                 : nothing;
    case ir::Op::UnOp:
      return ir::as<ir::UnOp>(used).op == ir::Operator::Not ? emitter_.add_registers(used.type) : nothing;
    case ir::Op::Call: {
      // A reflect.Value that is made from a reference of a known type points at nothing else.
      const bool reflects = stdlib::callee(program_, function_, used).is(stdlib::Operation::ValueOf);
      const ir::Value& given = reflects ? value(ir::as<ir::Call>(used).arguments[0]) : used;
      const ir::TypeId held =
          given.op == ir::Op::MakeInterface ? value(ir::as<ir::Conversion>(given).x).type : ir::none;
      const slice::Kind kind = held == ir::none ? slice::Kind::Plain : types_.kind(held);
      if (kind != slice::Kind::Pointer && kind != slice::Kind::Channel && kind != slice::Kind::Function) {
        return emitter_.add_registers(used.type);
      }
      Operands leaves;
      for (const slice::Cell& leaf : types_.leaves(used.type)) {
        const bool is_address = context_.model.slice.types[leaf.type].kind == slice::Kind::Unsafe;
        leaves.push_back(emitter_.add_register(is_address ? TypeTable::id(held) : leaf.type));
      }
      return leaves;
    }
    case ir::Op::Builtin:
      return types_.kind(used.type) == slice::Kind::Scalar ? nothing : emitter_.add_registers(used.type);
    default:
      return emitter_.add_registers(used.type);
  }
}

void FunctionSlicer::emit(ir::ValueId at) {
  const ir::Value& each = value(at);
  switch (each.op) {
    case ir::Op::Alloc:
      return emit_alloc(at);
    case ir::Op::MakeChan:
    case ir::Op::MakeMap:
    case ir::Op::MakeSlice:
      // A new one is not followed. It needs a register all the same, as a real frame may have made it already.
      return emitter_.emit({.op = slice::Op::Move}, Operands(operands(at).size(), slice::non_zero), operands(at));
    case ir::Op::Index: {
      Operands all = operands(ir::as<ir::IndexAccess>(each).base);
      all.resize(operands(at).size(), slice::unknown);
      return emitter_.emit({.op = slice::Op::Move}, std::move(all), operands(at));
    }
    case ir::Op::Load:
      return emit_load(at);
    case ir::Op::Store:
      return emit_store(at);
    case ir::Op::Lookup:
    case ir::Op::MapUpdate:
    case ir::Op::Next:
      return emit_map_access(at);
    case ir::Op::BinOp:
    case ir::Op::UnOp:
      return emit_comparison(at);
    case ir::Op::Convert:
    case ir::Op::MultiConvert:
      return emit_conversion(at);
    case ir::Op::TypeAssert:
      return emit_assertion(at);
    case ir::Op::MakeInterface: {
      const ir::ValueId held = ir::as<ir::Conversion>(each).x;
      return emitter_.emit({.op = slice::Op::Box, .x = TypeTable::id(value(held).type)}, operands(held), operands(at));
    }
    case ir::Op::MakeClosure: {
      Operands captures;
      for (const ir::ValueId bound : ir::as<ir::MakeClosure>(each).bindings) {
        const Operands leaves = operands(bound);
        captures.insert(captures.end(), leaves.begin(), leaves.end());
      }
      return emitter_.emit({.op = slice::Op::Closure, .x = static_cast<std::uint32_t>(ir::function_of(function_, at))},
                           std::move(captures), operands(at));
    }
    case ir::Op::Send: {
      const auto send = ir::as<ir::Send>(each);
      return emit_select(at, {{{true, send.channel, send.value, each.line, send.subject}}}, true);
    }
    case ir::Op::Receive: {
      const auto receive = ir::as<ir::Receive>(each);
      return emit_select(at, {{{false, receive.channel, ir::none, each.line, receive.subject}}}, true);
    }
    case ir::Op::Select: {
      const auto select = ir::as<ir::Select>(each);
      return emit_select(at, select.cases, select.blocks);
    }
    case ir::Op::Call:
    case ir::Op::Invoke:
    case ir::Op::Builtin:
      return emit_call(at);
    case ir::Op::RunDefers:
      return emitter_.emit({.op = slice::Op::Mark, .code = static_cast<std::uint8_t>(slice::Marker::RunDefers)});
    case ir::Op::Panic:
      emitter_.emit({.op = slice::Op::Mark});
      emitter_.store(slice::non_zero, types_.cell_at(value(ir::as<ir::Panic>(each).value).type, 0),
                     operand(ir::as<ir::Panic>(each).value));
      return emitter_.emit({.op = slice::Op::Stop});
    case ir::Op::Return: {
      Operands results;
      for (const ir::ValueId result : ir::as<ir::Return>(each).results) {
        const Operands leaves = passed(result, id_);
        results.insert(results.end(), leaves.begin(), leaves.end());
      }
      return emitter_.emit({.op = slice::Op::Return}, std::move(results));
    }
    default:
      return;
  }
}

// The pointer that a conversion from unsafe.Pointer gives back as the type that it had, or none.
ir::ValueId FunctionSlicer::round_trip(ir::ValueId at) const {
  ir::ValueId from = ir::as<ir::Conversion>(value(at)).x;
  if (type_of(from).kind != ir::TypeKind::Unsafe || type_of(at).kind != ir::TypeKind::Pointer) {
    return ir::none;
  }
  if (stdlib::callee(program_, function_, value(from)).is(stdlib::Operation::Identity)) {
    from = ir::as<ir::Call>(value(from)).arguments[0];
  }
  from = value(from).op == ir::Op::Convert ? ir::as<ir::Conversion>(value(from)).x : ir::none;
  return from != ir::none && value(from).type == value(at).type ? from : ir::none;
}

// An unsafe pointer, or a number made from one, is only compared or turned back into what it was.
bool FunctionSlicer::goes_nowhere(ir::ValueId at) const {
  std::vector<ir::ValueId> derived{at};
  for (std::size_t next = 0; next < derived.size(); ++next) {
    for (const ir::ValueId user : ir::users_of(function_, derived[next])) {
      const auto sum = ir::as_if<ir::BinOp>(value(user));
      const bool converts = value(user).op == ir::Op::Convert;
      if ((sum && ir::is_comparison(sum->op)) || (converts && round_trip(user) != ir::none)) {
        continue;
      }
      const bool derives = sum || (converts && types_.kind(value(user).type) == slice::Kind::Scalar) ||
                           (ir::is_call(value(user), ir::CallMode::Call) &&
                            stdlib::callee(program_, function_, value(user)).is(stdlib::Operation::Identity));
      if (!derives || derived.size() == most_derived) {
        return false;
      }
      derived.push_back(user);
    }
  }
  return true;
}

void FunctionSlicer::emit_conversion(ir::ValueId at) {
  const ir::ValueId from = ir::as<ir::Conversion>(value(at)).x;
  const slice::Kind before = types_.kind(value(from).type);
  const slice::Kind after = types_.kind(value(at).type);
  if (before == after && operands(from).size() == operands(at).size()) {
    return emitter_.emit({.op = after == slice::Kind::Scalar ? slice::Op::Narrow : slice::Op::Move}, operands(from),
                         operands(at));
  }
  if (const ir::ValueId source = round_trip(at); source != ir::none) {
    return emitter_.emit({.op = slice::Op::Move}, operands(source), operands(at));
  }
  if (after == slice::Kind::Unsafe && goes_nowhere(at)) {
    return emitter_.emit({.op = slice::Op::Move}, {slice::unknown}, operands(at));
  }
  // The standard library makes integers of pointers for the kernel, and not to find what lies around them.
  emit_loss(context_, emitter_, {operands(from), value(from).type},
            program_.origin_of(function_) == ir::Origin::Standard);
  emitter_.emit({.op = slice::Op::Move}, Operands(operands(at).size(), slice::unknown), operands(at));
}

void FunctionSlicer::emit_comparison(ir::ValueId at) {
  const slice::Operand result = operand(at);
  const auto compare = [&](slice::Operator op, slice::Operand left, slice::Operand right) {
    emitter_.emit({.op = slice::Op::Binary, .code = static_cast<std::uint8_t>(op)}, {left, right}, {result});
  };
  if (!slice::is_register(result)) {
    return;
  }
  if (const auto negation = ir::as_if<ir::UnOp>(value(at))) {
    return compare(slice::Operator::Equal, operand(negation->x), slice::constant(0));
  }
  const auto test = ir::as<ir::BinOp>(value(at));
  const slice::Kind kind = types_.kind(value(test.x).type);
  // Of an address, only whether it is nil can be known.
  const bool decides = kind == slice::Kind::Scalar || (slice::is_leaf(kind) && kind != slice::Kind::Container &&
                                                       (ir::is_nil(value(test.x)) || ir::is_nil(value(test.y))));
  const slice::Operand left = decides ? operand(test.x) : slice::unknown;
  const slice::Operand right = decides ? operand(test.y) : slice::unknown;
  if (left == slice::unknown || right == slice::unknown) {
    return emitter_.emit({.op = slice::Op::Move}, {slice::unknown}, {result});
  }
  switch (test.op) {
    case ir::Operator::Equal:
      return compare(slice::Operator::Equal, left, right);
    case ir::Operator::NotEqual:
      return compare(slice::Operator::NotEqual, left, right);
    case ir::Operator::Less:
      return compare(slice::Operator::Less, left, right);
    case ir::Operator::LessEqual:
      return compare(slice::Operator::LessEqual, left, right);
    case ir::Operator::Greater:
      return compare(slice::Operator::Less, right, left);  // NOLINT(readability-suspicious-call-argument)
    case ir::Operator::GreaterEqual:
      return compare(slice::Operator::LessEqual, right, left);  // NOLINT(readability-suspicious-call-argument)
    default:
      return compare(slice::Operator::And, left, right);
  }
}

void FunctionSlicer::emit_assertion(ir::ValueId at) {
  const auto assertion = ir::as<ir::TypeAssert>(value(at));
  const bool tries = type_of(at).kind == ir::TypeKind::Tuple;
  emitter_.emit({.op = slice::Op::Assert,
                 .flags = static_cast<Flags>(tries ? slice::Instruction::Tries : 0),
                 .x = TypeTable::id(assertion.asserted)},
                {operand(assertion.x)}, operands(at));
}

}  // namespace chanwatch::slicing
