#include "monitor/instances/seeds.hpp"

#include <algorithm>

namespace chanwatch::instances {
namespace {

using slice::Kind;
using slice::Op;

constexpr int deepest_working_out = 64;
constexpr int most_resolved_calls = 1;  // The compiler resolves a dynamic call only if it sees where the value is made.

}  // namespace

Seeds::Seeds(Engine& engine, const SourceLevel& level, std::vector<slice::FunctionId> neighbours,
             ObjectGraph::Pointers more)
    : engine_(engine), level_(level), neighbours_(std::move(neighbours)), held_(std::move(more)) {
  held_.insert(held_.end(), level.held.begin(), level.held.end());
  open_closures();
  const bool has_boxes = std::ranges::any_of(
      neighbours_, [&](slice::FunctionId id) { return engine_.code.functions[id].has(slice::Function::Boxes); });
  for (const ObjectGraph::Pointer& pointer : has_boxes ? held_ : ObjectGraph::Pointers()) {
    std::ranges::transform(engine_.typing.variable_behind(pointer), std::back_inserter(held_), &ObjectGraph::Edge::to);
  }
  std::ranges::sort(held_);
  held_.erase(std::ranges::unique(held_).begin(), held_.end());
}

// A function may read its captures from its closure as it needs them. A go or defer statement keeps its arguments in
// one. The body of a loop over a function is made before the function is asked for, which is earlier than in the slice.
void Seeds::open_closures() {
  absl::flat_hash_set<NodeId> opened;
  for (std::size_t next = 0; next < held_.size(); ++next) {
    const NodeId id = held_[next].node;
    const ObjectGraph::Node& node = engine_.graph.nodes[id];
    if (node.code == 0 || !opened.insert(id).second) {
      continue;
    }
    const std::vector<slice::FunctionId> functions = engine_.machine.functions_at(node.code);
    const std::vector<SourceFrame> frames = engine_.map.frames_of(StackFrame{node.code, true});
    const bool is_statement = frames.empty() || (frames.back().wrapper && !frames.back().function.ends_with("-fm"));
    const bool is_body = std::ranges::any_of(neighbours_, [&](slice::FunctionId each) {
      return std::ranges::find_first_of(functions, engine_.code.run(engine_.code.functions[each].bodies)) !=
             functions.end();
    });
    if (is_statement || is_body || functions.empty() ||
        std::ranges::find_first_of(functions, neighbours_) != functions.end()) {
      std::ranges::transform(node.edges, std::back_inserter(held_), &ObjectGraph::Edge::to);
    }
  }
}

std::span<const std::uint32_t> Seeds::inlined() const {
  const auto found = engine_.graph.inlined.find(level_.pc);
  return found == engine_.graph.inlined.end() ? std::span<const std::uint32_t>() : found->second;
}

NodeId Seeds::frame() {
  if (frame_ == ObjectGraph::no_node) {
    frame_ = engine_.objects.add_frame([this](slice::TypeId type) { return by_type(type, true); }, held_, inlined());
  }
  return frame_;
}

const Sources& Seeds::sources() {
  if (sources_ != nullptr) {
    return *sources_;
  }
  const slice::Slice& code = engine_.code;
  const auto [known, added] = engine_.sources.try_emplace(neighbours_);
  Sources& found = known->second;
  std::vector<std::pair<slice::FunctionId, int>> open;  // Each with the dynamic calls on the way to it.
  absl::flat_hash_set<slice::FunctionId> seen;
  for (const slice::FunctionId id : added ? neighbours_ : std::vector<slice::FunctionId>()) {
    open.emplace_back(id, 0);
    seen.insert(id);
  }
  for (std::size_t next = 0; next < open.size(); ++next) {
    const auto [id, dynamic_calls] = open[next];
    engine_.agenda.spend(1 + ((code.functions[id].end - code.functions[id].first) / 16));
    for (const slice::Instruction& at : code.code_of(code.functions[id])) {
      if (at.op == Op::Closure) {
        found.made.push_back(at.x);
      } else if (at.op == Op::Global) {
        found.globals.insert(at.x);
      } else if (at.op == Op::Store) {
        found.stored.insert(code.cells[at.x].key);
      } else if (at.op == Op::New) {
        std::ranges::for_each(code.run(at.x), [&](slice::CellId cell) { found.stored.insert(code.cells[cell].key); });
      } else if (at.op == Op::Call && !at.is_postponed()) {
        const int through = dynamic_calls + (code.sites[at.x].direct == slice::none ? 1 : 0);
        for (const slice::FunctionId callee :
             engine_.model.list(through > most_resolved_calls ? 0 : code.sites[at.x].callees)) {
          if (code.functions[callee].has(slice::Function::Small) && seen.insert(callee).second) {
            open.emplace_back(callee, through);
          }
        }
      }
    }
  }
  return *(sources_ = &found);
}

// A function that the compiler knows needs no slot, and a closure that it has inlined needs no object.
void Seeds::note_functions(slice::TypeId type) {
  const slice::Slice& code = engine_.code;
  for (const slice::FunctionId id : sources().made) {
    if (code.types[type].kind != Kind::Function || code.functions[id].has(slice::Function::Wrapper) ||
        code.types[code.functions[id].signature].shape == code.types[type].shape) {
      engine_.evaluator.note_existing(id);
    }
  }
  engine_.agenda.spend(sources().made.size() / 8);
}

// In the middle of a map's operation, the frame may have only a pointer to the slot.
void Seeds::add_maps(slice::TypeId type, References& found) {
  for (NodeId node = 0; node < engine_.graph.nodes.size(); ++node) {
    References header;
    engine_.typing.add_leaves(type, ObjectGraph::Pointer{node}, false, header);
    if (!header.empty() && std::ranges::any_of(engine_.objects.storage_of(node, type), [&](NodeId storage) {
          return std::ranges::count(held_, storage, &ObjectGraph::Pointer::node) > 0;
        })) {
      found.push_back(header.front());
    }
  }
  engine_.agenda.spend(engine_.graph.nodes.size());
}

// A value that is made in the compiled frame may be a constant, or be kept as what it is made from.
Value Seeds::by_type(slice::TypeId type, bool made_here) {
  const Kind kind = engine_.code.types[type].kind;
  if (type != 0 && (!slice::is_leaf(kind) || kind == Kind::Container)) {
    return {};
  }
  if (const auto known = by_type_.find(std::pair(type, made_here)); known != by_type_.end()) {
    return engine_.objects.followed(known->second);
  }
  References found;
  for (const ObjectGraph::Pointer& pointer : held_) {
    if (!engine_.objects.is_lost(pointer.node)) {
      engine_.typing.add_leaves(type, pointer, true, found);
    }
  }
  for (NodeId node = 0; made_here && node < engine_.graph.nodes.size(); ++node) {
    const std::uint32_t global = engine_.typing.global_of(node);
    if (global != slice::none && (engine_.code.globals[global].flags & slice::Global::Aliased) != 0 &&
        !engine_.objects.is_lost(node) && (kind != Kind::Unsafe || sources().globals.contains(global))) {
      engine_.typing.add_leaves(type, ObjectGraph::Pointer{node}, true, found);
    }
  }
  // Any pointer could be one of these, and they would spread far.
  std::erase_if(found, [&](const Reference& each) { return engine_.objects.give_up_number(each, true); });
  if (kind == Kind::Map && level_.is_loose && !held_.empty()) {
    add_maps(type, found);
  }
  if (kind == Kind::Function || (kind == Kind::Unsafe && made_here) ||
      (kind == Kind::Interface && made_here && engine_.typing.may_hold_function(type))) {
    note_functions(type);
  }
  if (kind == Kind::Function && made_here) {
    found.push_back({frame()});
  }
  return by_type_[{type, made_here}] = engine_.sets.of(found, Value::any);
}

bool Seeds::is_made_here(slice::FunctionId id, slice::Operand name, const slice::Instruction& definition) {
  const slice::Slice& code = engine_.code;
  const slice::Function& function = code.functions[id];
  if (const std::uint32_t index = name - slice::first_register; index < function.parameters + function.captures) {
    const bool is_function = code.types[code.register_of(function, name).type].kind == Kind::Function;
    return level_.is_inlined || std::ranges::count(level_.functions, id) == 0 ||
           (index >= function.parameters && is_function && function.captured != 0);
  }
  switch (definition.op) {
    case Op::Load:
      // The compiler uses what it has just stored, instead of reading it back.
      return sources().stored.contains(code.cells[definition.x].key);
    default:
      return definition.op == Op::Call || definition.op == Op::Move || definition.op == Op::Join ||
             definition.op == Op::Assert;
  }
}

Value Seeds::work_out(slice::FunctionId function, slice::Operand name, slice::Step definition, int depth) {
  if (const auto [known, added] = worked_out_.try_emplace({name, definition}); !added) {
    return known->second;
  }
  const slice::Instruction& at = engine_.code.instructions[definition];
  Values uses;
  for (const slice::Operand use : engine_.code.uses(at)) {
    uses.push_back(find(function, use, depth + 1));
    // An object may be half made, with some of its values in it already and nowhere else.
    if (level_.is_loose && at.op >= Op::New && at.op <= Op::Box && slice::is_register(use)) {
      engine_.sets.absorb(uses.back(),
                          inside_held(engine_.code.register_of(engine_.code.functions[function], use).type));
    }
  }
  const std::span<const slice::Operand> results = engine_.code.results(at);
  const Values given = engine_.evaluator.apply(engine_.code.functions[function], definition, uses);
  Value found = no_value;
  for (std::size_t index = 0; index < given.size(); ++index) {
    found = results[index] == name ? given[index] : found;
  }
  return worked_out_[{name, definition}] = found;
}

// A part of a struct literal is moved into place by the statement that reads it.
Value Seeds::work_out_pending(slice::FunctionId id, slice::Operand name, int depth) {
  Value found = no_value;
  // A frame that may be anywhere is started at each read.
  const std::vector<slice::Step> statement = level_.is_loose || depth > deepest_working_out
                                                 ? std::vector<slice::Step>()
                                                 : statement_at(engine_.code, id, level_.line);
  for (slice::Step step = statement.empty() ? slice::none : statement.front();
       !statement.empty() && step <= statement.back(); ++step) {
    const slice::Instruction& at = engine_.code.instructions[step];
    if ((at.op == Op::Move || at.op == Op::Join) && (at.line == 0 || std::ranges::binary_search(statement, step)) &&
        std::ranges::count(engine_.code.results(at), name) > 0) {
      engine_.sets.absorb(found, {Value::nothing, work_out(id, name, step, depth).set});
    }
  }
  return found;
}

Value Seeds::find(slice::FunctionId id, slice::Operand name, int depth) {
  if (!slice::is_register(name)) {
    return Registers().get(name);
  }
  const slice::Slice& code = engine_.code;
  const slice::Function& function = code.functions[id];
  const slice::Register& declared = code.register_of(function, name);
  if (code.types[declared.type].kind == Kind::Scalar) {
    return {};
  }
  engine_.agenda.spend(depth > deepest_working_out ? UINT32_MAX : 1);
  const bool is_given = name - slice::first_register < function.parameters + function.captures;
  const slice::Step definition =
      is_given || depth > deepest_working_out ? slice::none : engine_.machine.flow(id).only_definition(name);
  const slice::Instruction at =
      definition == slice::none ? slice::Instruction{.op = Op::Move} : code.instructions[definition];
  if (at.op == Op::Global || at.op == Op::Offset) {
    return work_out(id, name, definition, depth);
  }
  Value found = by_type(declared.type, is_made_here(id, name, at));
  if ((declared.flags & slice::Register::Large) != 0) {
    engine_.sets.absorb(found, inside_held(declared.type));
  }
  engine_.agenda.watch(watchers_);
  if (const auto given = added_.find(code.types[declared.type].shape);
      given != added_.end() && (at.op == Op::Call || (!is_given && definition == slice::none))) {
    engine_.sets.absorb(found, given->second);
  }
  if ((declared.flags & slice::Register::Variable) != 0) {
    engine_.sets.absorb(found, engine_.sets.of({frame()}));
  }
  // Within a statement, the compiler reads variables and makes objects later than the source says.
  const bool may_be_pending =
      level_.is_loose || at.line == 0 || std::ranges::count(statement_at(code, id, level_.line), definition) > 0;
  if (at.op == Op::Closure || at.op == Op::Box ||
      ((at.op == Op::Load || at.op == Op::Assert || at.op == Op::New) && may_be_pending)) {
    engine_.sets.absorb(found, work_out(id, name, definition, depth));
  }
  if (at.op == Op::Move || at.op == Op::Join) {
    engine_.sets.absorb(found, work_out_pending(id, name, depth));
  }
  return found;
}

void Seeds::add(slice::TypeId type, Value value) {
  if (value.set != 0 && engine_.sets.absorb(added_[engine_.code.types[type].shape], value)) {
    engine_.agenda.wake(watchers_);
  }
}

Value Seeds::of(slice::FunctionId function, slice::Operand operand) {
  worked_out_.clear();
  return find(function, operand, 0);
}

Values Seeds::uses_of(slice::FunctionId function, slice::Step step) {
  Values uses;
  for (const slice::Operand use : engine_.code.uses(engine_.code.instructions[step])) {
    uses.push_back(of(function, use));
  }
  return uses;
}

Registers Seeds::at(slice::FunctionId function, slice::Step step) {
  Registers registers;
  Flow& flow = engine_.machine.flow(function);
  engine_.agenda.spend(engine_.code.functions[function].register_count / 8);
  for (std::uint32_t index = 0; index < engine_.code.functions[function].register_count; ++index) {
    if (const slice::Operand name = slice::first_register + index; flow.is_live(name, step)) {
      registers.set(name, of(function, name));
    }
  }
  return registers;
}

Values Seeds::results(slice::FunctionId function) {
  Values leaves;
  for (const slice::TypeId type : engine_.code.run(engine_.code.functions[function].results)) {
    leaves.push_back(by_type(type, true));
  }
  return leaves;
}

}  // namespace chanwatch::instances
