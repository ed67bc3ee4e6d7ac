#include "projection/scribble/sequence.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <span>

namespace chanwatch::protocol {
namespace {

using syntax::Statement;
using Sort = Statement::Sort;

struct Summary {
  std::set<std::string_view> roles;
  std::vector<const Statement*> jumps;  // Each `continue` of a loop that is outside.
  bool may_end = true;
};

Summary summary_of(std::span<const Statement> statements) {
  Summary all;
  for (const Statement& statement : statements) {
    bool may_end = statement.blocks.empty() && statement.sort != Sort::Continue;
    for (const syntax::Name& role : statement.roles) {
      all.roles.insert(role.text);
    }
    if (statement.sort == Sort::Continue) {
      all.jumps.push_back(&statement);
    }
    for (const syntax::Block& block : statement.blocks) {
      Summary inner = summary_of(block);
      may_end = may_end || inner.may_end;
      all.roles.merge(inner.roles);
      std::ranges::copy_if(inner.jumps, std::back_inserter(all.jumps), [&](const Statement* jump) {
        return statement.sort != Sort::Rec || jump->name.text != statement.name.text;
      });
    }
    all.may_end = all.may_end && may_end;
  }
  return all;
}

}  // namespace

std::vector<const Statement*> sequence_of(const syntax::Block& block) {
  std::vector<const Statement*> sequence;
  const Statement* endless = nullptr;
  for (std::span rest(block); !rest.empty(); rest = rest.subspan(1)) {
    const Summary first = summary_of(rest.first(1));
    if (!first.jumps.empty() && rest.size() > 1) {
      throw IllFormed(rest[1].place,
                      fmt::format("this would follow `continue {}`: only a last statement may recur",
                                  first.jumps.front()->name.text),
                      {{first.jumps.front()->place, "move it into the branches that do not lead here"}});
    }
    if (first.roles.empty() && first.jumps.empty()) {
      continue;  // A loop in which no role has a part.
    }
    if (!first.may_end && endless == nullptr) {
      const Summary later = summary_of(rest.subspan(1));
      if (later.may_end && later.jumps.empty() &&
          std::ranges::find_first_of(first.roles, later.roles) == first.roles.end()) {
        endless = &rest.front();
        continue;
      }
    }
    sequence.push_back(&rest.front());
  }
  if (endless != nullptr) {
    sequence.push_back(endless);
  }
  return sequence;
}

}  // namespace chanwatch::protocol
