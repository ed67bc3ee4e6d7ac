#pragma once

#include <map>
#include <set>

#include "report/finding.hpp"
#include "static/role/flow.hpp"

// One function's communication with its messages' types, which behavioural types erase. Protocols are about those.
namespace chanwatch::role {

using Channel = alias::Location;

// A send, receive or close outside the standard library, or one case of a select.
struct Operation {
  Action action = Action::Send;
  InstanceId instance = 0;
  ir::ValueId value = ir::none;
  std::size_t index = 0;  // Of the case.
  ir::ValueId channel = ir::none;
  ir::ValueId message = ir::none;  // Of a send.
  std::uint32_t line = 0;
  std::string subject;
  std::vector<Channel> channels;  // That it may be on. None if the standard library makes them all.
  bool is_open = false;           // Or on one that code outside the program makes or holds.
  ir::TypeId element = ir::none;
  bool is_dynamic = false;        // That is an interface.
  std::vector<ir::TypeId> types;  // What its message may be.
  bool tests_ok = false;          // A receive that asks whether the channel was closed.
  bool is_reflected = false;
};

class Operations {
 public:
  explicit Operations(const ir::Program& program);

  const ir::Program& program() const { return analysis_.program(); }
  alias::Analysis& analysis() { return analysis_; }
  Flow& flow() { return flow_; }
  const ir::Function& function_of(InstanceId instance) const { return flow_.function_of(instance); }
  const std::deque<Operation>& all() const { return operations_; }
  std::vector<const Operation*> at(InstanceId instance, ir::ValueId value) const;
  std::vector<const Operation*> on(std::span<const Channel> channels, Action action) const;

  // Lets every receive of an interface that the type implements expect it too, even if nothing here sends it.
  void expect(ir::TypeId type);
  std::vector<ir::TypeId> types_in(InstanceId instance, ir::ValueId interface);  // None if they are not known.

  std::string name_of(Channel channel) const;
  std::string name_of_type(ir::TypeId type) const;
  bool is_unbuffered(Channel channel) const;
  bool is_unbuffered(const Operation& operation) const;
  bool is_timeout(const Operation& operation);  // It receives from a timer, or from a context with a deadline.
  Position position_of(InstanceId instance, std::uint32_t line) const;

  // All that runs in the root's goroutine, short of those instances.
  std::set<InstanceId> called_from(InstanceId root, const std::set<InstanceId>& barriers) const;
  // These instances, and all that lead to them by calls that count.
  std::set<InstanceId> leading_to(std::vector<InstanceId> first,
                                  const std::function<bool(InstanceId callee, ir::CallMode)>& counts) const;
  ir::CallMode mode_of(InstanceId instance, ir::ValueId call) const;

 private:
  void add_those_of(InstanceId instance, ir::ValueId id);
  void add(Operation operation, alias::NodeId channel);
  std::vector<ir::TypeId> types_at(alias::NodeId node) const;
  const ir::Value* make_of(Channel channel) const;

  alias::Analysis analysis_;
  Flow flow_;
  std::deque<Operation> operations_;
  std::multimap<std::pair<InstanceId, ir::ValueId>, const Operation*> by_place_;
  std::multimap<Channel, const Operation*> by_channel_;
};

}  // namespace chanwatch::role
