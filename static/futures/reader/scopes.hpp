#pragma once

#include <map>
#include <optional>

#include "static/futures/reader/tokens.hpp"
#include "static/futures/spec.hpp"

namespace chanwatch::futures::reader {

inline constexpr TypeId int_type = basic(Sort::Int);
inline constexpr TypeId bool_type = basic(Sort::Bool);

struct Value {
  TypeId type = 0;
  std::vector<Operand> parts;
  std::vector<SlotId> home;      // Where an assignment to it goes, if it is a variable or a part of one.
  std::optional<Operand> index;  // With this, those slots are arrays.
  SlotId ok = no_slot;           // Of a receive.
};

struct Name {
  enum class Kind : std::uint8_t { Value, Type, Ghost, Future };

  Kind kind = Kind::Value;
  std::uint32_t id = 0;
  Value value;
};

// What each name means at the place being read.
class Scopes {
 public:
  explicit Scopes(const Tokens& tokens) : tokens_(tokens), scopes_(1) {}

  void open() { scopes_.emplace_back(); }
  void close() { scopes_.pop_back(); }
  bool is_top_of_body() const { return scopes_.size() == 2; }

  void declare(const Token& name, Name meaning) {
    const bool is_new = name.text == "_" || scopes_.back().emplace(name.text, std::move(meaning)).second;
    tokens_.require(is_new, name, "{} is declared twice", name.text);
  }

  const Name* find(std::string_view name, bool only_innermost = false) const {
    for (auto scope = scopes_.rbegin(); scope != (only_innermost ? scopes_.rbegin() + 1 : scopes_.rend()); ++scope) {
      if (const auto found = scope->find(name); found != scope->end()) {
        return &found->second;
      }
    }
    return nullptr;
  }

  std::optional<std::uint32_t> id_of(std::string_view name, Name::Kind kind) const {
    const Name* found = find(name);
    return found != nullptr && found->kind == kind ? std::optional(found->id) : std::nullopt;
  }

 private:
  const Tokens& tokens_;
  std::vector<std::map<std::string_view, Name>> scopes_;  // The file's is first.
};

}  // namespace chanwatch::futures::reader
