#include <algorithm>
#include <deque>
#include <limits>
#include <map>
#include <set>

#include "static/go/instructions.hpp"
#include "static/go/library.hpp"
#include "static/ltl/program/atom_tokens.hpp"
#include "static/ltl/program/atoms.hpp"

namespace chanwatch::data {
namespace {

using Kind = Atoms::Kind;
using ir::TypeKind;
using lex::Token;

constexpr const char* listing = "--list-variables shows what an atom can name";

// Everything that is not a number, a truth or a string lies in memory, so a term of another type is its address.
struct Term {
  enum class Sort : std::uint8_t { Integer, Untyped, Truth, Text, Nil, Place, Reference };

  Sort sort = Sort::Nil;
  std::uint32_t node = 0;
  ir::TypeId type = ir::none;  // Of a place or a reference.
  bool is_behind_pointer = false;
};
using Sort = Term::Sort;

int precedence_of(const Token& token) {
  static const std::map<std::string_view, int> levels{
      {"||", 1}, {"&&", 2}, {"==", 3}, {"!=", 3}, {"<", 3}, {"<=", 3}, {">", 3},  {">=", 3}, {"+", 4}, {"-", 4},
      {"|", 4},  {"^", 4},  {"*", 5},  {"/", 5},  {"%", 5}, {"<<", 5}, {">>", 5}, {"&", 5},  {"&^", 5}};
  return levels.contains(token.text) ? levels.at(token.text) : 0;
}

class AtomParser final : AtomTokens {
 public:
  AtomParser(Atoms& atoms, const std::string& text, const Variables& variables, const Types& types, const Watch& watch)
      : AtomTokens(text), atoms_(atoms), variables_(variables), types_(types), watch_(watch) {}

  std::uint32_t parse() {
    const Term whole = value(expression());
    if (!sees(Token::Kind::End)) {
      refuse("did not expect " + content_of(peek()), sees("=") ? "write == to compare" : "");
    }
    seek(0);
    return need(whole, Sort::Truth, "it is not a truth value");
  }

 private:
  std::uint32_t need(const Term& term, Sort sort, const std::string& complaint) const {
    if (term.sort != sort && !(sort == Sort::Integer && term.sort == Sort::Untyped)) {
      refuse(complaint);
    }
    return term.node;
  }

  std::uint32_t add(Atoms::Node node) {
    atoms_.nodes.push_back(node);
    return atoms_.nodes.size() - 1;
  }
  std::uint32_t number(Word value, Integer type = {}) { return add({Kind::Number, 0, 0, value, type}); }
  std::uint32_t compute(Operator op, std::uint32_t left, std::uint32_t right, Integer type = {}) {
    const Atoms::Node& a = atoms_.nodes[left];
    const Atoms::Node& b = atoms_.nodes[right];
    const bool folds = a.kind == Kind::Number && b.kind == Kind::Number && op == Operator::Add;
    return folds ? number(apply(op, type, a.number, b.number), type)
                 : add({Kind::Arithmetic, left, right, 0, type, op});
  }
  Term truth(std::uint32_t node, bool negated = false) {
    return {Sort::Truth, negated ? compute(Operator::Xor, node, number(1)) : node};
  }
  Term text(const std::string& content) {
    atoms_.texts.push_back(content);
    return {Sort::Text, add({Kind::Text, 0, 0, std::ssize(atoms_.texts) - 1})};
  }

  std::uint32_t load(const Term& place, Word offset = 0, Integer type = {}) {
    atoms_.footprint.reads |= place.is_behind_pointer ? Footprint::of(types_.cells(place.type)[offset]) : 0;
    return add({Kind::Load, compute(Operator::Add, place.node, number(offset)), 0, 0, type});
  }

  Term value(const Term& term) {
    if (term.sort != Sort::Place) {
      return term;
    }
    const ir::TypeId type = types_.atomic_content(term.type).value_or(term.type);
    const TypeKind kind = types_[type].kind;
    if (const std::optional<Integer> integer = types_.integer(type)) {
      return {Sort::Integer, load(term, 0, *integer)};
    }
    if (types_.is_boolean(type) || types_.is_string(type)) {
      return {types_.is_boolean(type) ? Sort::Truth : Sort::Text, load(term)};
    }
    if (kind == TypeKind::Basic || kind == TypeKind::Map) {
      refuse(types_.name(type) + " is not modelled");
    }
    return kind == TypeKind::Struct || kind == TypeKind::Array ? term : Term{Sort::Reference, load(term), type};
  }

  bool has_kind(const Term& term, TypeKind kind) const {
    return term.type != ir::none && types_[term.type].kind == kind;
  }

  Term through_pointer(const Term& term) {
    return has_kind(term, TypeKind::Pointer)
               ? Term{Sort::Place, add({Kind::Check, value(term).node}), types_[term.type].elem, true}
               : term;
  }

  Term expression(int least = 1) {
    Term left = unary();
    for (int level = precedence_of(peek()); level >= least; level = precedence_of(peek())) {
      const std::size_t at = mark();
      const std::string op(take().text);
      left = value(left);
      const Term right = value(expression(level + 1));
      const std::size_t end = mark();
      seek(at);  // So that a complaint points at the operator.
      left = level == 3 ? comparison(op, left, right)
             : level > 3
                 ? arithmetic(op, left, right)
                 : truth(add({op == "&&" ? Kind::And : Kind::Or, need(left, Sort::Truth, op + " needs truth values"),
                              need(right, Sort::Truth, op + " needs truth values")}));
      seek(end);
    }
    return left;
  }

  Term comparison(const std::string& op, const Term& left, const Term& right) {
    if (op != "==" && op != "!=") {
      const std::uint32_t a = need(left, Sort::Integer, op + " needs integers");
      const std::uint32_t b = need(right, Sort::Integer, op + " needs integers");
      return truth(op == "<" || op == ">=" ? add({Kind::Less, a, b}) : add({Kind::Less, b, a}), op.size() == 2);
    }
    const auto family = [](Sort sort) {
      return sort == Sort::Untyped ? Sort::Integer : sort == Sort::Nil ? Sort::Reference : sort;
    };
    const auto is_address = [&](const Term& term) {
      return has_kind(term, TypeKind::Pointer) || has_kind(term, TypeKind::Chan);
    };
    if (family(left.sort) != family(right.sort) || left.sort == Sort::Place ||
        (left.sort == Sort::Reference && right.sort == Sort::Reference && !(is_address(left) && is_address(right)))) {
      refuse("these cannot be compared", "compare integers, truth values, strings, pointers, channels, or with nil");
    }
    const bool are_empty = has_kind(left, TypeKind::Pointer) && types_.bytes(types_[left.type].elem) == 0;
    return truth(
        add({left.sort == Sort::Text ? Kind::SameText : Kind::Equal, left.node, right.node, are_empty ? 1 : 0}),
        op == "!=");
  }

  Term arithmetic(const std::string& symbol, const Term& left, const Term& right) {
    static_assert(static_cast<int>(Operator::ShiftRight) == static_cast<int>(ir::Operator::ShiftRight));
    const auto op = static_cast<Operator>(ir::operator_spelled(symbol, false));
    const Atoms::Node a = atoms_.nodes[need(left, Sort::Integer, symbol + " needs integers")];
    const Atoms::Node b = atoms_.nodes[need(right, Sort::Integer, symbol + " needs integers")];
    if (left.sort == Sort::Untyped && right.sort == Sort::Untyped) {
      return fold(op, a, b);
    }
    const bool shifts = op == Operator::ShiftLeft || op == Operator::ShiftRight;
    if (!shifts && left.sort == right.sort && a.integer != b.integer) {
      refuse("the types of these integers differ", "convert one, as in int(x)");
    }
    const Integer type = left.sort == Sort::Integer || shifts ? a.integer : b.integer;
    for (const auto& [sort, node] : {std::pair{left.sort, a}, {right.sort, b}}) {
      if (!shifts && sort == Sort::Untyped &&
          exact({Kind::Number, 0, 0, type.wrap(node.number), type}) != exact(node)) {
        refuse("the constant does not fit the other operand's type", "convert that, as in int(x)");
      }
    }
    return {Sort::Integer, compute(op, left.node, right.node, type)};
  }

  __extension__ using Exact = __int128;
  static Exact exact(const Atoms::Node& node) {
    return node.integer.is_signed ? Exact{node.number} : Exact{static_cast<std::uint64_t>(node.number)};
  }
  Term untyped(Exact value) {
    if (value < std::numeric_limits<Word>::min() || value > std::numeric_limits<std::uint64_t>::max()) {
      refuse("the constant has more than 64 bits");
    }
    return {Sort::Untyped, number(static_cast<Word>(value), {64, value <= std::numeric_limits<Word>::max()})};
  }

  // Constants do not wrap.
  Term fold(Operator op, const Atoms::Node& left, const Atoms::Node& right) {
    const Exact a = exact(left);
    Exact b = exact(right);
    const bool shifts = op == Operator::ShiftLeft || op == Operator::ShiftRight;
    if (shifts ? b < 0 || b > 64 : (op == Operator::Divide || op == Operator::Remainder) && b == 0) {
      refuse(shifts ? "the shift is not within 0..64" : "division by zero");
    }
    switch (Exact product = 0; op) {
      case Operator::ShiftLeft:
        b = Exact{1} << b;
        [[fallthrough]];
      case Operator::Multiply:
        return untyped(__builtin_mul_overflow(a, b, &product) ? Exact{1} << 64 : product);
      case Operator::ShiftRight:
        return untyped(a >> b);
      case Operator::Divide:
      case Operator::Remainder:
        return untyped(op == Operator::Divide ? a / b : a % b);
      case Operator::Add:
      case Operator::Subtract:
        return untyped(op == Operator::Add ? a + b : a - b);
      default:
        return untyped(op == Operator::And ? a & b : op == Operator::Or ? a | b : op == Operator::Xor ? a ^ b : a & ~b);
    }
  }

  Term unary() {
    const Nesting nesting = nest();
    Term term;
    if (accept("!")) {
      term = truth(need(value(unary()), Sort::Truth, "! needs a truth value"), true);
    } else if (sees("-") || sees("+")) {
      const std::string sign(take().text);
      term = arithmetic(sign, untyped(0), value(unary()));
    } else if (accept("^")) {
      term = value(unary());
      const Atoms::Node node = atoms_.nodes[need(term, Sort::Integer, "^ needs an integer")];
      term = term.sort == Sort::Untyped ? untyped(~exact(node))
                                        : Term{term.sort, compute(Operator::Xor, term.node, number(-1), node.integer)};
    } else if (accept("*")) {
      term = unary();
      if (!has_kind(term, TypeKind::Pointer)) {
        refuse("* needs a pointer");
      }
      term = through_pointer(term);
    } else {
      term = primary();
      while (sees(".") || sees("[")) {
        term = take().text == "." ? field(through_pointer(term)) : element(through_pointer(term));
      }
    }
    return term;
  }

  Term part(const Term& whole, std::size_t field) {
    return {Sort::Place, compute(Operator::Add, whole.node, number(types_.offset(whole.type, field))),
            types_[whole.type].fields[field].type, whole.is_behind_pointer};
  }

  // Of the fields that embedding promotes, the shallowest.
  std::optional<Term> field_named(const Term& term, const std::string& name) {
    std::set<ir::TypeId> seen{term.type};
    for (std::deque<Term> work{term}; has_kind(term, TypeKind::Struct) && !work.empty(); work.pop_front()) {
      const std::vector<ir::Field>& fields = types_[work.front().type].fields;
      if (const auto own = std::ranges::find(fields, name, &ir::Field::name); own != fields.end()) {
        return part(work.front(), own - fields.begin());
      }
      for (std::size_t index = 0; index < fields.size(); ++index) {
        const ir::Field& field = fields[index];
        const ir::TypeId inner = types_[field.type].kind == TypeKind::Pointer ? types_[field.type].elem : field.type;
        const bool is_embedded = field.open && types_[inner].name.ends_with("." + field.name);
        if (is_embedded && types_[inner].kind == TypeKind::Struct && !is_sealed(inner) && seen.insert(inner).second) {
          work.push_back(through_pointer(part(work.front(), index)));
        }
      }
    }
    return std::nullopt;
  }

  bool is_time(ir::TypeId type) const { return stdlib::type_named(types_[type].name) == stdlib::Type::Time; }
  bool is_sealed(ir::TypeId type) const { return types_.is_primitive(type) || is_time(type); }

  Term field(const Term& term) {
    const std::string name = content_of(peek());
    const bool loads = stdlib::method(stdlib::Type::AtomicBool, name).is(stdlib::Operation::AtomicLoad);
    if (term.sort == Sort::Place && types_.atomic_content(term.type) && loads && sees("(", 1) && sees(")", 2)) {
      seek(mark() + 3);
      return value(term);
    }
    if (term.sort == Sort::Place && is_sealed(term.type)) {
      refuse("the inside of a " + types_.name(term.type) + " is not modelled");
    }
    const std::optional<Term> found = field_named(term, name);
    if (!found) {
      refuse("there is no field " + name);
    }
    take();
    return *found;
  }

  Term element(const Term& term) {
    const bool is_slice = has_kind(term, TypeKind::Slice);
    if (term.sort != Sort::Place || (!is_slice && !has_kind(term, TypeKind::Array))) {
      refuse("only an array or a slice can be indexed");
    }
    const ir::Type& type = types_[term.type];
    const Term index = value(expression());
    const Atoms::Node given = atoms_.nodes[need(index, Sort::Integer, "an index is an integer")];
    const bool is_fixed = !is_slice && given.kind == Kind::Number;
    if (is_fixed && (given.number < 0 || given.number >= type.length)) {
      refuse("the index is out of range");
    }
    expect("]");
    const Word stride = types_.size(type.elem);
    const std::uint32_t length = is_slice ? load(term, 1) : number(type.length);
    const std::uint32_t offset =
        is_fixed ? number(given.number * stride)
                 : compute(Operator::Multiply, add({Kind::Index, index.node, length}), number(stride));
    return {Sort::Place, compute(Operator::Add, is_slice ? load(term) : term.node, offset), type.elem,
            is_slice || term.is_behind_pointer};
  }

  Term call(const std::string& name) {
    static const std::map<std::string_view, Integer> conversions{
        {"int", {}},          {"int8", {8}},           {"int16", {16}},         {"int32", {32}},
        {"rune", {32}},       {"int64", {}},           {"uint", unsigned_word}, {"uint8", {8, false}},
        {"byte", {8, false}}, {"uint16", {16, false}}, {"uint32", {32, false}}, {"uint64", unsigned_word}};
    if (name != "len" && name != "cap" && name != "closed" && !conversions.contains(name)) {
      refuse(name + " cannot be called", "an atom can call len, cap, closed, and the names of integer types");
    }
    seek(mark() + 2);
    const Term argument = through_pointer(expression());
    Term result{name == "closed" ? Sort::Truth : Sort::Integer};
    if (conversions.contains(name)) {
      const std::uint32_t converted = need(value(argument), Sort::Integer, name + " needs an integer");
      result.node = compute(Operator::Add, converted, number(0), conversions.at(name));
    } else if (has_kind(argument, TypeKind::Chan)) {
      const ir::TypeId element = types_[argument.type].elem;
      atoms_.footprint.reads |= name == "len" ? Footprint::of_channel(element) : Footprint::of_end(element, true);
      atoms_.watches_buffers |= name == "len";
      const bool is_timer = name != "closed" && is_time(element);
      result.node = add({is_timer        ? Kind::Timer
                         : name == "cap" ? Kind::Capacity
                                         : Kind::Header,
                         value(argument).node, 0, name == "len" ? 0 : 1});
    } else if (name != "closed" && has_kind(argument, TypeKind::Slice)) {
      result.node = name == "len" ? load(argument, 1) : add({Kind::Room, load(argument), load(argument, 2)});
    } else if (name != "closed" && has_kind(argument, TypeKind::Array)) {
      result.node = number(types_[argument.type].length);
    } else {
      refuse(name == "closed" ? "closed needs a channel" : name + " needs a channel, a slice or an array");
    }
    expect(")");
    return result;
  }

  Term named(const Variable& variable) {
    if (variable.constant) {
      const std::optional<Word> value = parse_constant(*variable.constant);
      const std::optional<Integer> integer = types_.integer(variable.type);
      if (types_.is_string(variable.type)) {
        return text(ir::bytes_of_string(*variable.constant));
      }
      if (!value || (!integer && !types_.is_boolean(variable.type))) {
        refuse("the constant " + variable.name + " is not modelled");
      }
      if (integer && types_[variable.type].name.starts_with("untyped")) {
        return untyped(exact({Kind::Number, 0, 0, *value, {64, variable.constant->starts_with('-')}}));
      }
      return {integer ? Sort::Integer : Sort::Truth, number(*value, integer.value_or(Integer{}))};
    }
    const Word address = watch_(variable);
    if (std::ranges::count(atoms_.named, &variable, &Atoms::Named::variable) == 0) {
      atoms_.named.push_back({&variable, address});
    }
    return {Sort::Place, number(address), variable.type};
  }

  // The longest run of dotted names that is a variable. The rest are its fields.
  Term name() {
    std::vector<std::string> paths{content_of(peek())};
    for (std::size_t i = 1; sees(".", i) && sees(Token::Kind::Word, i + 1); i += 2) {
      paths.push_back(paths.back() + "." + content_of(peek(i + 1)));
    }
    for (std::size_t count = paths.size(); count > 0; --count) {
      if (const Variable* variable = variables_.find(paths[count - 1])) {
        const Term term = named(*variable);
        seek(mark() + 2 * count - 1);
        return term;
      }
    }
    if (paths[0] != "true" && paths[0] != "false" && paths[0] != "nil") {
      refuse("the program has no variable " + paths.back(), listing);
    }
    take();
    return {paths[0] == "nil" ? Sort::Nil : Sort::Truth, number(paths[0] == "true" ? 1 : 0)};
  }

  Term primary() {
    if (sees(Token::Kind::Word)) {
      return sees("(", 1) ? call(content_of(peek())) : name();
    }
    if (sees(Token::Kind::Number) || peek().text.starts_with('\'')) {
      return untyped(integer_of(take()));
    }
    if (sees(Token::Kind::String)) {
      return text(content_of(take()));
    }
    if (!accept("(")) {
      refuse("expected a value");
    }
    const Term inner = expression();
    expect(")");
    return inner;
  }

  Atoms& atoms_;
  const Variables& variables_;
  const Types& types_;
  const Watch& watch_;
};

}  // namespace

Atoms parse_atoms(const std::vector<std::string>& texts, const Variables& variables, const Types& types,
                  const Watch& watch) {
  Atoms atoms;
  atoms.roots.reserve(texts.size());
  for (const std::string& text : texts) {
    try {
      atoms.roots.push_back(AtomParser(atoms, text, variables, types, watch).parse());
    } catch (const Unsupported& lack) {
      refuse_atom(text, 0, lack.reason);
    }
  }
  return atoms;
}

}  // namespace chanwatch::data
