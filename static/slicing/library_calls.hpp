#pragma once

#include "static/slicing/emitter.hpp"
#include "static/slicing/sites.hpp"

namespace chanwatch::slicing {

// What every part of the slicer works with.
struct Context {
  Model& model;
  alias::Analysis& analysis;
  const ir::Program& program;
  inference::Tables& tables;
  Places& places;
  TypeTable& types;
  Sites& sites;
};

// The code for one call of a function whose source the slice does not have.
class LibraryCall {
 public:
  struct Argument {
    Operands operands;
    ir::TypeId type = ir::none;
  };
  // The first argument as a place, if it is a pointer.
  struct Target {
    slice::Operand base = slice::unknown;
    std::uint32_t offset = 0;
    std::uint32_t stride = 0;
    PlaceKey key = 0;
    bool stable = false;
    slice::TextId name = 0;
    slice::Run makers = 0;
  };
  // Without a site it is the body that dynamic calls run.
  struct Statement {
    std::optional<slice::Site> site;
    stdlib::Function caller;
    ListId objects = 0;  // That the first argument may be.
    bool shared = false;
    std::uint16_t flags = 0;
    slice::TextId subject = 0;
  };

  LibraryCall(const Context& context, Emitter& emitter, ir::FunctionId callee, Statement statement)
      : context_(context), emitter_(emitter), callee_(callee), statement_(statement) {}

  void emit(std::vector<Argument> arguments, const Target& target, const Operands& results);

 private:
  void emit_action(Action action, bool tries);
  void emit_cond_wait();
  void emit_atomic();
  void emit_container();
  void emit_timer_start();
  void emit_reflection();
  void emit_recall();
  void emit_unknown();
  void emit_site();
  void call_nested(slice::Operand callee, Operands arguments, Operands results, std::uint32_t selector = slice::none);
  slice::Operand address();
  slice::Operand load_field(std::string_view name);
  void give(slice::Operand value);

  const Context& context_;
  Emitter& emitter_;
  ir::FunctionId callee_;
  Statement statement_;
  const stdlib::Function& known_ = context_.analysis.known(callee_);
  std::vector<Argument> arguments_;
  Target target_;
  Operands results_;
};

// Code that cannot be followed gets a value. If it is `trusted`, it keeps within the plain data that it is pointed at.
void emit_loss(const Context& context, Emitter& emitter, const LibraryCall::Argument& value, bool trusted);

}  // namespace chanwatch::slicing
