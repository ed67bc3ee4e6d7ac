#pragma once

#include <optional>

#include "projection/scribble/place.hpp"

// A file as it is written, in either dialect.
namespace chanwatch::protocol::syntax {

struct Name {
  std::string text;  // With dots, if it is qualified.
  Place place;
};

struct Field {
  std::string name;  // May be empty.
  Name type;
};

// `label(payload)`, or with no payload list the name of a signature. As an argument of `do`, a type's name too.
struct Message {
  Name label;
  std::optional<std::vector<Field>> payload;
};

struct Statement;
using Block = std::vector<Statement>;

struct Statement {
  enum class Sort : std::uint8_t { Message, Connect, Disconnect, Choice, Rec, Continue, Do };

  Sort sort = Sort::Message;
  Place place;
  Name name;                      // Of the loop or the protocol.
  std::vector<Message> messages;  // The one that is sent, or the arguments.
  std::vector<Name> roles;        // The one that acts comes first.
  std::vector<Block> blocks;
};

struct Parameter {
  Name name;
  bool is_signature = false;
};

struct Protocol {
  Name name;
  bool is_auxiliary = false;
  bool is_explicit = false;
  std::vector<Parameter> parameters;
  std::vector<Name> roles;
  Block body;
};

// `type <schema> "external" from "origin" as name`, or the same of a signature.
struct Declaration {
  Name name;
  bool is_signature = false;
  std::string schema;
  std::string external;
  std::string origin;
};

struct Import {
  Name module;
  std::optional<Name> member;
  Name alias;  // By which this file knows it.
};

struct Module {
  std::optional<Name> name;  // Only scribble-java needs one, so it tells the dialect.
  std::vector<Import> imports;
  std::vector<Declaration> declarations;
  std::vector<Protocol> protocols;
  Place end;
};

// Throws IllFormed, or Error for a feature that is refused.
Module parse(const std::shared_ptr<const Source>& source);

}  // namespace chanwatch::protocol::syntax
