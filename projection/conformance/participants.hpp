#pragma once

#include "static/role/behaviour.hpp"
#include "static/role/role_map.hpp"

namespace chanwatch::protocol {

// The goroutines of a program that talk to each other, as roles, and what their messages are called.
class Participants {
 public:
  struct Member {
    std::string name;
    std::string function;
    role::InstanceId root = 0;
  };
  struct Naming {
    std::string label;
    std::string payload;
    std::string go_name;  // Unless it is empty, only a --label for this name gives the operation that label.
  };

  // Every goroutine that shares a channel with another. Throws Error if there are too many.
  static std::vector<Member> find(role::Operations& operations);
  // Those that ROLE=FUNCTION names. Throws Error.
  static std::vector<Member> chosen(role::Operations& operations, const std::vector<std::string>& assignments);

  Participants(role::Operations& operations, std::vector<Member> members);

  const std::vector<Member>& members() const { return members_; }
  const role::RoleMap& role_map() const { return role_map_; }
  bool matters(const role::Operation& operation) const;
  Naming name(const role::Move& move) const;
  bool carries_errors(const role::Operation& operation) const;  // Their types are no labels.
  // Says so if several goroutines of one role share a channel, which no protocol has.
  std::string replicated_role() const;

 private:
  role::Operations& operations_;
  std::vector<Member> members_;
  role::RoleMap role_map_;
};

}  // namespace chanwatch::protocol
