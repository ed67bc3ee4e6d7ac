#include "static/model/slice.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "static/model/model.hpp"

namespace chanwatch::slice {
namespace {

class SliceCheck {
 public:
  explicit SliceCheck(const Model& model) : model_(model), slice_(model.slice), left_(16 * slice_.words.size()) {}

  std::string find() {
    if (slice_.words.empty() || slice_.words[0] != 0 || slice_.types.empty() || slice_.keys > slice_.cells.size() ||
        slice_.functions.size() != model_.functions.size() || !is_function(slice_.timers) ||
        !is_function(slice_.background) || !are_objects(slice_.unplaced) || !are_objects(slice_.signalled)) {
      return "its tables do not fit together";
    }
    const auto all = [&](const auto& records) {
      return std::ranges::all_of(records, [&](const auto& record) { return is_sound(record); });
    };
    if (!all(slice_.cells) || !all(slice_.types) || !all(slice_.sites) || !all(slice_.cases) ||
        !all(slice_.registers) || !all(slice_.globals) || !all(slice_.closings)) {
      return "a table refers to something that is not there";
    }
    Step expected = 0;
    for (FunctionId id = 0; id < slice_.functions.size(); ++id) {
      if (slice_.functions[id].first != expected || !is_sound(slice_.functions[id])) {
        return fmt::format("the code of function {} refers to something that is not there", id);
      }
      expected = slice_.functions[id].end;
    }
    return "";
  }

 private:
  bool is_type(TypeId id) const { return id < slice_.types.size(); }
  bool is_cell(CellId id) const { return id < slice_.cells.size(); }
  bool is_text(TextId id) const { return id < model_.texts.size(); }
  bool is_function(FunctionId id) const { return id < slice_.functions.size(); }
  bool is_list_below(ListId id, std::size_t end) const {
    return id < model_.list_starts.size() - 1 && (model_.list(id).empty() || model_.list(id).back() < end);
  }
  bool are_objects(ListId id) const { return is_list_below(id, model_.objects.size()); }

  // Runs are seldom shared, so the work is bounded by the size of the file.
  bool take_words(std::uint64_t first, std::uint64_t count) {
    left_ -= static_cast<std::int64_t>(count);
    return first + count <= slice_.words.size() && left_ >= 0;
  }

  template <typename Test>
  bool is_run_of(Run id, std::size_t width, Test test) {
    if (id >= slice_.words.size() || slice_.words[id] % width != 0 || !take_words(id + 1ULL, slice_.words[id])) {
      return false;
    }
    for (auto rest = slice_.run(id); !rest.empty(); rest = rest.subspan(width)) {
      if (!test(rest.data())) {
        return false;
      }
    }
    return true;
  }

  bool are_cells(Run id) {
    return is_run_of(id, 1, [&](const CellId* cell) { return is_cell(*cell); });
  }

  bool is_sound(const Cell& cell) const {
    return is_type(cell.type) && is_type(cell.whole) && cell.key < slice_.keys &&
           (cell.makers == 0 ||
            (cell.makers + filter_words < slice_.words.size() && slice_.words[cell.makers] == filter_words));
  }
  bool is_sound(const Register& each) const { return is_type(each.type); }
  bool is_sound(const Global& global) const { return is_text(global.name) && is_type(global.type); }
  bool is_sound(const Closing& closing) const { return is_type(closing.owner) && is_cell(closing.cell); }
  bool is_sound(const Case& each) {
    return are_objects(each.objects) && are_cells(each.cells) && is_type(each.element);
  }

  bool is_sound(const Type& type) {
    return type.kind <= Kind::Array && is_type(type.shape) && is_text(type.name) && is_type(type.element) &&
           is_type(type.key) && is_type(type.pointer) && are_cells(type.leaves) &&
           is_run_of(type.fields, 3, [&](const std::uint32_t* field) { return is_type(field[1]); }) &&
           is_run_of(type.methods, 2,
                     [&](const std::uint32_t* method) { return method[1] == none || is_function(method[1]); });
  }

  bool is_sound(const Site& site) {
    return (site.direct == none || is_function(site.direct)) && is_list_below(site.callees, slice_.functions.size()) &&
           is_run_of(site.effects, 2,
                     [&](const std::uint32_t* effect) { return effect[0] < object_actions && are_objects(effect[1]); });
  }

  bool is_sound(const Function& function) {
    const auto is_own = [&](Step step) { return step >= function.first && step < function.end; };
    if (function.end < function.first || function.end > slice_.instructions.size() ||
        (function.recovery != none && !is_own(function.recovery)) ||
        std::uint64_t{function.registers} + function.register_count > slice_.registers.size() ||
        std::uint64_t{function.parameters} + function.captures > function.register_count ||
        !is_type(function.receiver) || !is_type(function.signature) ||
        !is_run_of(function.results, 1, [&](const TypeId* type) { return is_type(*type); }) ||
        !is_run_of(function.spans, 2, [](const std::uint32_t*) { return true; }) ||
        !is_run_of(function.captured, 1, [&](const FunctionId* each) { return is_function(*each); }) ||
        !is_run_of(function.bodies, 1, [&](const FunctionId* body) { return is_function(*body); })) {
      return false;
    }
    const auto is_operand = [&](Operand operand) {
      return is_register(operand) ? operand - first_register < function.register_count
                                  : operand <= constant(greatest_constant);
    };
    bool sound = true;
    for (Step step = function.first; step < function.end && sound; ++step) {
      const Instruction& at = slice_.instructions[step];
      sound = take_words(at.operands, at.use_count + at.result_count) && is_text(at.subject) && has_its_parts(at) &&
              std::ranges::all_of(slice_.uses(at), is_operand) && std::ranges::all_of(slice_.results(at), is_operand);
      for_each_next(at, step, [&](Step next) { sound = sound && is_own(next); });
    }
    return sound;
  }

  bool has_its_cases(const Instruction& at) {
    if (std::uint64_t{at.x} + at.y > slice_.cases.size() || at.y > at.use_count) {
      return false;
    }
    std::uint64_t uses = at.y;
    std::uint64_t results = 2;
    for (const Case& each : std::span(slice_.cases).subspan(at.x, at.y)) {
      ((each.flags & Case::Sends) != 0 ? uses : results) += slice_.run(each.cells).size();
    }
    return uses == at.use_count && results == at.result_count;
  }

  bool has_its_parts(const Instruction& at) {
    const auto takes = [&](std::size_t uses, std::size_t results) {
      return at.use_count == uses && at.result_count == results;
    };
    const auto leaves = [&] { return slice_.run(slice_.types[at.x].leaves).size(); };
    switch (at.op) {
      case Op::Move:
        return at.use_count == at.result_count;
      case Op::Narrow:
      case Op::Offset:
        return takes(1, 1);
      case Op::Join:
      case Op::Binary:
        return takes(2, 1);
      case Op::Global:
        return takes(0, 1) && at.x < slice_.globals.size();
      case Op::Load:
        return takes(1, 1) && is_cell(at.x);
      case Op::Store:
        return takes(2, 0) && is_cell(at.x);
      case Op::Overwrite:
        return takes(1, 0) && is_cell(at.x);
      case Op::New:
        return are_cells(at.x) && takes(slice_.run(at.x).size(), 1);
      case Op::Closure:
        return is_function(at.x) && takes(slice_.functions[at.x].captures, 1);
      case Op::Box:
        return is_type(at.x) && takes(leaves(), 1);
      case Op::Assert:
        return is_type(at.x) && takes(1, leaves() + (at.has(Instruction::Tries) ? 1 : 0));
      case Op::Recall:
        return is_type(at.x) && takes(0, 1);
      case Op::Branch:
      case Op::Rearm:
      case Op::Reveal:
        return takes(1, 0);
      case Op::Call:
        return at.use_count >= 1 && at.x < slice_.sites.size();
      case Op::Select:
        return has_its_cases(at);
      case Op::Sync:
        return takes(2, 1) && at.code < object_actions && are_objects(at.x);
      default:
        return at.op <= Op::Mark && at.result_count == 0;
    }
  }

  const Model& model_;
  const Slice& slice_;
  std::int64_t left_;
};

}  // namespace

std::string find_defect(const Model& model) { return model.slice.empty() ? "" : SliceCheck(model).find(); }

}  // namespace chanwatch::slice
