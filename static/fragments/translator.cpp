#include "static/fragments/translator.hpp"

#include <algorithm>

namespace chanwatch::fragments {
namespace {

using checker::Op;

// Counts up to this are followed one by one. Larger ones overflow, and the loops that they bound end by a free choice.
constexpr std::int32_t largest_exact_count = 256;

}  // namespace

Translator::Translator(const Scope& scope, Precision precision)
    : scope_(scope),
      catalog_(scope.catalog()),
      shapes_(catalog_.shapes()),
      sets_(scope.sets()),
      precision_(std::move(precision)),
      wanted_(sets_.size()) {
  for (const Instance& instance : scope.instances()) {
    const std::vector<bool> blocks(catalog_.function(instance.function).blocks.size());
    progress_.push_back({.needed = blocks, .decides = blocks});
  }
}

Translation Translator::translate(const Assumptions& assumptions) {
  assumptions_ = assumptions;
  do {
    assign_slots();
    pass();
  } while (changed_);
  find_open_loops();
  result_.gap = precision_.lock ? find_wait_before_crash() : find_gap();
  std::int32_t largest = longest_slice;
  for (std::int32_t count : result_.large) {
    count = precision_.scaled.contains(count) ? precision_.scaled[count] : count;
    largest = count <= largest_exact_count && assumptions.parameters.empty() ? std::max(largest, count + 2) : largest;
  }
  for (const auto& [symbol, count] : assumptions.counts) {
    largest = std::max(largest, 2 * count);
  }
  result_.system.integer_limit = largest;
  result_.locks = borrowed_.size();
  return std::move(result_);
}

void Translator::pass() {
  changed_ = false;
  result_ = {};
  tags_.clear();
  result_.system.procedures.resize(scope_.instances().size());
  // Demand mostly flows from an operation to the callers that supply its operands.
  for (auto instance = static_cast<InstanceId>(progress_.size()) - 1; instance >= 0; --instance) {
    write_instance(instance);
  }
  write_entry();
}

void Translator::raise(std::vector<bool>::reference flag) {
  changed_ = changed_ || !flag;
  flag = true;
}

const Flow& Translator::flow() const {
  const Instance& instance = scope_.instances()[frame_->instance];
  return catalog_.flow(instance.function, instance.unwinds);
}

void Translator::need(BlockId block) {
  Progress& progress = progress_[frame_->instance];
  if (progress.needed[block]) {
    return;
  }
  raise(progress.needed[block]);
  progress.active = true;
  for (const BlockId decider : flow()[block].deciders) {
    progress.decides[decider] = true;
    need(decider);
  }
}

void Translator::stand_at(Spot at, Origin::Role role) {
  const auto [known, added] = tags_.try_emplace({at, role}, result_.origins.size());
  if (added) {
    result_.origins.push_back(known->first);
  }
  at_ = at;
  out().position = {.line = at.value == ir::none ? 0 : catalog_.value(scope_.site(at)).line, .tag = known->second};
}

std::vector<NodeId> Translator::wanted_among(NodeId first, std::uint32_t count) const {
  std::vector<NodeId> wanted;
  for (NodeId node = first; node < first + count; ++node) {
    if (wanted_[node]) {
      wanted.push_back(node);
    }
  }
  return wanted;
}

std::vector<NodeId> Translator::parameters_of(InstanceId id) const {
  const Instance& instance = scope_.instances()[id];
  const ir::Function& body = catalog_.function(instance.function);
  return wanted_among(instance.values, catalog_.lane_starts(instance.function)[body.params + body.captures]);
}

// A procedure that stands for part of the current instance.
checker::ProcedureId Translator::write_procedure(const std::string& name, const std::vector<NodeId>& parameters,
                                                 const Writer::Body& body) {
  Frame inner{.instance = frame_->instance};
  inner.out.position = out().position;
  for (const NodeId parameter : parameters) {
    inner.locals[parameter] = inner.out.parameter();
  }
  Frame* outer = std::exchange(frame_, &inner);
  body();
  frame_ = outer;
  result_.system.procedures.push_back(inner.out.finish(name));
  return result_.system.procedures.size() - 1;
}

void Translator::write_entry() {
  Frame entry{.instance = 0};
  frame_ = &entry;
  stand_at({0, ir::none});
  std::int32_t shared = std::ssize(shared_slots_);
  for (const Object& object : scope_.objects()) {
    for (const auto& [offset, cell] : object.cells) {
      if (object.kind != Object::Kind::Global || !wanted_[cell]) {
        continue;
      }
      const Value slot = slot_of({cell});
      shared = std::max(shared, slot.number + 1);
      if (sets_.kind(cell) == LaneKind::Part) {
        out().add(Op::Store, {Value::shared(), slot, make(sets_.atoms(cell).front().id)});
      }
    }
  }
  result_.system.shared_variables = shared;
  lend_locks();
  for (InstanceId root = 0; root < std::ssize(scope_.request().roots); ++root) {
    std::vector<Value> arguments;
    for (const NodeId parameter : parameters_of(root)) {
      stand_at({root, ir::none});
      from_outside(parameter);
      arguments.push_back(Value::local(local(parameter)));
    }
    stand_at({root, ir::none}, Origin::Role::Phantom);
    out().add(Op::Call, std::move(arguments)).callee = root;
  }
  reclaim_locks();
  result_.system.entry = result_.system.procedures.size();
  result_.system.procedures.push_back(entry.out.finish("(scope)"));
  frame_ = nullptr;
}

void Translator::lend_locks() {
  for (const std::string& lock : borrowed_) {
    stand_at({0, ir::none}, Origin::Role::Phantom);
    const Value slot = shared_slot(lock);
    const Value made = out().compute(Op::NewMutex);
    out().add(Op::Store, {Value::shared(), slot, made});
    if (precision_.held) {
      out().add(*precision_.held, {made});
    }
    // A writer that arrives between two read locks keeps the second one out.
    if (reads_borrowed_) {
      const checker::ProcedureId rival = write_procedure("(a writer)", {}, [&] {
        const Value mutex = out().compute(Op::Load, {Value::shared(), slot});
        out().add(Op::Lock, {mutex}).may_rest = true;
        out().add(Op::Unlock, {mutex});
      });
      out().add(Op::Spawn).callee = rival;
    }
  }
}

// The caller is stuck here if the root kept a lock. The close of nil marks that some run gave them all back.
void Translator::reclaim_locks() {
  if (!precision_.lock) {
    return;
  }
  stand_at({0, ir::none}, Origin::Role::Phantom);
  for (const std::string& lock : borrowed_) {
    const Value mutex = out().compute(Op::Load, {Value::shared(), shared_slot(lock)});
    if (precision_.held) {
      out().add(precision_.held == Op::Lock ? Op::Unlock : Op::RUnlock, {mutex});
    }
    out().add(Op::Lock, {mutex});
  }
  out().add(Op::Close, {Value::nil()});
}

void Translator::write_instance(InstanceId id) {
  Frame frame{.instance = id};
  frame_ = &frame;
  for (const NodeId parameter : parameters_of(id)) {
    frame.locals[parameter] = out().parameter();
  }
  const ir::Function& body = function();
  for (ir::ValueId value = body.blocks.back().end; value < std::ssize(body.values); ++value) {
    if (body.values[value].op == ir::Op::Global && wanted_[scope_.node({id, value})]) {
      stand_at({id, value});
      write_memory({id, value});
    }
  }
  std::vector<Writer::Label> labels(body.blocks.size());
  std::ranges::generate(labels, [&] { return out().label(); });
  for (const BlockId block : flow().graph().order()) {
    out().place(labels[block]);
    write_block(block, labels);
  }
  checker::Procedure procedure = out().finish(body.name);
  if (!progress_[id].active) {
    procedure.steps.clear();
  }
  result_.system.procedures[id] = std::move(procedure);
  frame_ = nullptr;
}

void Translator::write_block(BlockId id, const std::vector<Writer::Label>& labels) {
  const InstanceId instance = frame_->instance;
  const Flow::Block& block = flow()[id];
  const ir::Block& range = function().blocks[id];
  Progress& progress = progress_[instance];
  const ir::ValueId last = block.dies_at == ir::none ? range.end - 1 : block.dies_at;
  for (ir::ValueId value = range.first; value < last; ++value) {
    const std::size_t before = out().size();
    write_value({instance, value});
    if (out().size() > before && function().values[value].op != ir::Op::RunDefers) {
      check_earlier_reads({instance, value});
      need(id);
    }
  }
  // A goroutine that runs for ever keeps a program from a global deadlock, unless the classic meaning erases it.
  const bool shows_life = scope_.request().whole_program && !precision_.classic;
  if (block.spins && (progress.active || shows_life || scope_.instances()[instance].mode != ir::CallMode::Go)) {
    need(id);
    raise(progress.decides[id]);
  }

  const Spot at{instance, last};
  const ir::Value& ending = function().values[last];
  stand_at(at);
  if (block.dies_at != ir::none) {
    const bool leaves_quietly = catalog_.intrinsic(function(), ending) == Intrinsic::Goexit;
    const bool unwinds = catalog_.is_panic(function(), ending) && panics_matter();
    if (progress.active || leaves_quietly || unwinds) {
      need(id);
    }
    if (unwinds) {
      start_panic(at);
    } else {
      out().add(leaves_quietly ? Op::Goexit : Op::Exit);
    }
    return;
  }
  if (ending.op == ir::Op::Return) {
    const Instance& self = scope_.instances()[instance];
    if (!wanted_among(self.results, self.result_count).empty()) {
      need(id);
    }
    write_return(&ending, at, false);
    return;
  }
  std::vector<BlockId> next = flow().next(id);
  if (const auto& endless = assumptions_.endless; endless && endless->instance == instance) {
    const Loop& loop = *flow().loop_headed_at(endless->value);
    if (loop.contains(id) && std::erase_if(next, [&](BlockId to) { return !loop.contains(to); }) > 0) {
      need(id);
      raise(progress.decides[id]);
    }
  }
  if (next.size() == 1) {
    write_guard(id);
    write_edge(id, next[0], labels);
  } else if (!progress.decides[id]) {
    block.join == ir::none ? write_return(nullptr, at, false) : out().jump(labels[block.join]);
    for (const BlockId to : next) {
      write_edge(id, to, labels);  // Dead code, which finds out whether a phi needs this branch after all.
    }
  } else {
    stand_at({instance, ending.operands[0]});
    out().when(
        use(scope_.operand(at, 0).node), [&] { write_edge(id, next[0], labels); },
        [&] { write_edge(id, next[1], labels); });
  }
}

void Translator::write_edge(BlockId from, BlockId to, const std::vector<Writer::Label>& labels) {
  reset_countdown(from, to);
  std::vector<Value> sources;
  std::vector<checker::Local> targets;
  for (Spot at{frame_->instance, function().blocks[to].first}; function().values[at.value].op == ir::Op::Phi;
       ++at.value) {
    const ir::Value& phi = function().values[at.value];
    const NodeId source = scope_.operand(at, std::ranges::find(phi.numbers, from) - phi.numbers.begin()).node;
    for (const NodeId lane : wanted_among(scope_.node(at), shapes_.width(phi.type))) {
      sources.push_back(use(source + lane - scope_.node(at)));
      targets.push_back(local(lane));
    }
  }
  if (!targets.empty()) {
    need(from);
    raise(progress_[frame_->instance].decides[from]);
  }
  out().add(Op::Move, std::move(sources), std::move(targets)).next = {labels[to]};
}

// With no statement, the results are unknown. An instance that throws has one more result, which says whether it did.
void Translator::write_return(const ir::Value* statement, Spot at, bool panicking) {
  std::vector<Value> results;
  NodeId result = scope_.instances()[frame_->instance].results;
  const std::vector<ir::TypeId>& types = catalog_.type(function().signature).results;
  for (std::size_t index = 0; index < types.size(); ++index) {
    for (std::uint32_t lane = 0; lane < shapes_.width(types[index]); ++lane) {
      if (wanted_[result++]) {
        results.push_back(statement == nullptr ? Value::unknown() : use(scope_.operand(at, index).node + lane));
      }
    }
  }
  if (progress_[frame_->instance].throws) {
    results.push_back(Value::constant(panicking ? 1 : 0));
  }
  out().add(Op::Return, std::move(results));
}

// By instance: whether its goroutine has steps that matter in it, or in a caller.
std::vector<bool> Translator::find_running() const {
  std::vector<bool> runs(progress_.size());
  for (InstanceId id = 0; id < std::ssize(progress_); ++id) {
    const Instance& instance = scope_.instances()[id];
    runs[id] = progress_[id].active || (instance.caller.instance != ir::none && instance.mode != ir::CallMode::Go &&
                                        runs[instance.caller.instance]);
  }
  return runs;
}

void Translator::find_open_loops() {
  const std::vector<bool> runs = find_running();
  for (InstanceId id = 0; id < std::ssize(progress_); ++id) {
    const Instance& instance = scope_.instances()[id];
    if (!runs[id] || !catalog_.is_checked(instance.function)) {
      continue;
    }
    const ir::Function& body = catalog_.function(instance.function);
    for (const Loop& loop : catalog_.flow(instance.function, instance.unwinds).graph().loops()) {
      const auto is_modelled = [&](BlockId exit) {
        const Spot branch{id, body.blocks[exit].end - 1};
        const NodeId condition = scope_.operand(branch, 0).node;
        const ir::Value& test = body.values[body.values[branch.value].operands[0]];
        const bool counts = any_atom(condition, [](Atom atom) { return atom.kind == Atom::Kind::Computed; }) &&
                            test.op == ir::Op::BinOp && body.values[test.operands[0]].op != ir::Op::Load;
        return follows_communication(body, exit) ||
               (progress_[id].decides[exit] && !counts && !any_atom(condition, &Atom::is_unknown));
      };
      if (!loop.exits.empty() && std::ranges::none_of(loop.exits, is_modelled)) {
        result_.open_loops.push_back({id, body.blocks[loop.header].first});
      }
    }
  }
}

}  // namespace chanwatch::fragments
