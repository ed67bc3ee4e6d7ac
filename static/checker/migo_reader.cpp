#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include <charconv>
#include <optional>
#include <span>
#include <tao/pegtl.hpp>

#include "base/components.hpp"
#include "base/error.hpp"
#include "base/printable.hpp"
#include "static/checker/flow.hpp"
#include "static/checker/migo.hpp"

namespace chanwatch::checker {
namespace {

namespace peg = tao::pegtl;

enum class Form : std::uint8_t {
  Def,
  Tau,
  Operation,
  Channel,
  Mutex,
  Memory,
  Call,
  If,
  IfE,
  IfFor,
  Else,
  EndIf,
  Select,
  Case,
  EndSelect
};

struct Word {
  std::string_view text;
  Position position;
};

// A statement, or one keyword of a compound one. The grammar is flat, so deep nesting costs no stack.
struct Phrase {
  Form form = Form::Tau;
  std::vector<Word> words;  // The keywords and names, in order.
};

// Data, which is not looked into: all up to the parenthesis that closes the one before it.
struct Enclosed {
  using rule_t = Enclosed;
  using subs_t = peg::empty_list;

  template <typename Input>
  static bool match(Input& input) {
    for (std::size_t length = 0, depth = 1; length < input.size(); ++length) {
      const char letter = input.peek_char(length);
      depth += letter == '(' ? 1 : 0;
      if (letter == ')' && --depth == 0) {
        input.bump(length);
        return true;
      }
    }
    return false;
  }
};

// clang-format off
namespace grammar {
using namespace peg;

struct comment : seq<two<'-'>, star<not_one<'\r', '\n'>>> {};
struct gap : star<sor<space, comment, utf8::one<0xa0, 0xfeff>>> {};
struct letter : sor<alnum, one<'_', '.', '$', '#', '/'>, utf8::ranges<0xaa, 0x1fff, 0x2100, 0xfefe, 0x10000, 0x10ffff>> {};
template <typename Rule> struct word : seq<Rule, not_at<letter>> {};
template <typename Rule> struct token : seq<word<Rule>, gap> {};
template <char Mark> struct mark : seq<one<Mark>, gap> {};
#define KEYWORD(text) token<TAO_PEGTL_STRING(text)>

struct name : token<plus<letter>> {};
struct number : token<plus<digit>> {};
struct names_end : mark<')'> {};
struct names : if_must<mark<'('>, opt<list_must<name, mark<','>>>, opt<one<';'>, Enclosed>, names_end> {};
struct arguments : seq<names> {};
struct newchan : KEYWORD("newchan") {};
struct lock_kind : sor<KEYWORD("mutex"), KEYWORD("rwmutex")> {};
struct then : KEYWORD("then") {};
struct guard : sor<if_must<sor<KEYWORD("send"), KEYWORD("recv")>, name>, KEYWORD("tau")> {};
struct header : seq<mark<'('>, word<Enclosed>, mark<')'>> {};

template <Form Kind, typename... Rules> struct phrase : if_must<Rules...> {};
struct statement : sor<
    phrase<Form::Def, KEYWORD("def"), name, arguments, mark<':'>>,
    phrase<Form::Call, sor<KEYWORD("call"), KEYWORD("spawn")>, name, arguments>,
    phrase<Form::Operation, sor<KEYWORD("send"), KEYWORD("recv"), KEYWORD("close"), KEYWORD("lock"),
                                KEYWORD("unlock"), KEYWORD("rlock"), KEYWORD("runlock")>, name>,
    phrase<Form::Channel, KEYWORD("let"), name, mark<'='>, newchan, name, mark<','>, number>,
    phrase<Form::Mutex, KEYWORD("letsync"), name, lock_kind>,
    phrase<Form::Memory, sor<KEYWORD("letmem"), KEYWORD("read"), KEYWORD("write")>, name>,
    phrase<Form::IfFor, KEYWORD("ifFor"), header, then>,
    phrase<Form::IfE, KEYWORD("ifE"), header, then>,
    phrase<Form::Case, KEYWORD("case"), opt<guard>>,
    phrase<Form::Tau, KEYWORD("tau")>,
    phrase<Form::If, KEYWORD("if")>,
    phrase<Form::Else, KEYWORD("else")>,
    phrase<Form::EndIf, KEYWORD("endif")>,
    phrase<Form::Select, KEYWORD("select")>,
    phrase<Form::EndSelect, KEYWORD("endselect")>,
    mark<';'>> {};
struct program : seq<gap, star<statement>, must<eof>> {};
#undef KEYWORD

template <typename Rule> constexpr const char* expected = "a statement";
template <> constexpr const char* expected<name> = "a name";
template <> constexpr const char* expected<number> = "a capacity";
template <> constexpr const char* expected<arguments> = "'('";
template <> constexpr const char* expected<names_end> = "',' or ')'";
template <> constexpr const char* expected<mark<':'>> = "':'";
template <> constexpr const char* expected<mark<'='>> = "'='";
template <> constexpr const char* expected<mark<','>> = "','";
template <> constexpr const char* expected<newchan> = "'newchan'";
template <> constexpr const char* expected<lock_kind> = "'mutex' or 'rwmutex'";
template <> constexpr const char* expected<header> = "a header in parentheses";
template <> constexpr const char* expected<then> = "'then'";
}  // namespace grammar
// clang-format on

constexpr const char* default_remedy = "correct the file; `chanwatch check PKG --export migo` writes examples";

struct Parse {
  const std::string& file;
  std::vector<Phrase> phrases;
  std::vector<Word> words;

  [[noreturn]] void fail(Position at, const std::string& cause, const std::string& remedy = default_remedy) const {
    throw Error(fmt::format("{}:{}:{}: {}", file, at.line, at.column, cause), remedy);
  }
};

template <typename Iterator>
Position position_of(const Iterator& at) {
  return {0, static_cast<std::uint32_t>(at.line), static_cast<std::uint32_t>(at.column)};
}

template <typename Rule>
struct Collect : peg::nothing<Rule> {};

template <typename Rule>
struct Collect<grammar::word<Rule>> {
  template <typename Input>
  static void apply(const Input& input, Parse& parse) {
    parse.words.push_back({input.string_view(), position_of(input.iterator())});
  }
};

template <Form Kind, typename... Rules>
struct Collect<grammar::phrase<Kind, Rules...>> {
  static void apply0(Parse& parse) { parse.phrases.push_back({Kind, std::exchange(parse.words, {})}); }
};

template <typename Rule>
struct Complain : peg::normal<Rule> {
  template <typename Input>
  [[noreturn]] static void raise(const Input& input, Parse& parse) {
    const std::string_view rest(input.current(), std::min<std::size_t>(input.size(), 24));
    const std::string found =
        rest.empty() ? "the end of the file" : "'" + printable(rest.substr(0, rest.find_first_of(" \t\r\n", 1))) + "'";
    parse.fail(position_of(input.iterator()), fmt::format("expected {}, found {}", grammar::expected<Rule>, found),
               rest.find('\0') == std::string_view::npos ? default_remedy : "save the file as UTF-8");
  }
};

// Turns the definitions that the entry can reach into procedures. Tools leave others behind with unbound names.
class Lowering {
 public:
  explicit Lowering(const Parse& parse) : parse_(parse) {
    if (parse.phrases.empty() || parse.phrases[0].form != Form::Def) {
      parse.fail(parse.phrases.empty() ? Position{0, 1, 1} : parse.phrases[0].words[0].position, "expected 'def'");
    }
    for (const Phrase& phrase : parse.phrases) {
      if (phrase.form == Form::Def) {
        const auto [known, is_new] = definitions_.try_emplace(phrase.words[1].text, Definition{&phrase});
        known->second.repeat = is_new ? nullptr : &phrase;
      }
    }
  }

  System lower() {
    system_.files = {parse_.file};
    procedure_for(definitions_.contains("main.main") ? Word{"main.main"} : parse_.phrases[0].words[1]);
    if (wanted_[0]->words.size() > 2) {
      parse_.fail(wanted_[0]->words[2].position, "the entry cannot take parameters");
    }
    while (system_.procedures.size() < wanted_.size()) {
      lower_definition(wanted_[system_.procedures.size()]);
    }
    mark_loops();
    return std::move(system_);
  }

 private:
  struct Definition {
    const Phrase* head = nullptr;
    const Phrase* repeat = nullptr;
    std::optional<ProcedureId> procedure;
  };
  struct Binding {
    Local local = discard;
    Form made_by = Form::Def;  // Def for a parameter.
  };
  struct Block {
    const Phrase* head;
    StepId step;
    std::size_t outer_names;
    std::vector<StepId> jumps_to_end;
  };

  ProcedureId procedure_for(const Word& name) {
    const auto found = definitions_.find(name.text);
    if (found == definitions_.end()) {
      parse_.fail(name.position, fmt::format("{} is not defined", name.text));
    }
    Definition& definition = found->second;
    if (definition.repeat != nullptr) {
      parse_.fail(definition.repeat->words[1].position,
                  fmt::format("{} is already defined on line {}", name.text, definition.head->words[1].position.line));
    }
    if (!definition.procedure) {
      definition.procedure = wanted_.size();
      wanted_.push_back(definition.head);
    }
    return *definition.procedure;
  }

  Local bind(const Word& name, Form made_by) {
    shadowed_.emplace_back(name.text, std::exchange(names_[name.text], {procedure_.locals, made_by}));
    return procedure_.locals++;
  }

  void unbind_to(std::size_t count) {
    for (; shadowed_.size() > count; shadowed_.pop_back()) {
      names_[shadowed_.back().first] = shadowed_.back().second;
    }
  }

  Operand variable(const Word& name, Form wanted) {
    const Binding binding = names_[name.text];
    if (binding.local == discard) {
      parse_.fail(name.position, fmt::format("{} is not declared here", name.text));
    }
    if (wanted != Form::Def && binding.made_by != Form::Def && binding.made_by != wanted) {
      parse_.fail(name.position, fmt::format("{} is not a {}", name.text, wanted == Form::Mutex ? "mutex" : "channel"));
    }
    return Operand::local(binding.local);
  }

  Step& emit(Op op, const Phrase& phrase) {
    return procedure_.steps.emplace_back(Step{.op = op, .position = phrase.words[0].position});
  }

  void lower_definition(const Phrase* head) {
    procedure_ = {.name = std::string(head->words[1].text)};
    for (const Word& parameter : std::span(head->words).subspan(2)) {
      bind(parameter, Form::Def);
    }
    procedure_.parameters = procedure_.locals;
    for (const Phrase* next = head + 1; next <= &parse_.phrases.back() && next->form != Form::Def; ++next) {
      if (!blocks_.empty() && blocks_.back().head == next - 1 && next[-1].form == Form::Select &&
          next->form != Form::Case && next->form != Form::EndSelect) {
        parse_.fail(next->words[0].position, "expected 'case' or 'endselect'");
      }
      next->form >= Form::If ? lower_structure(*next) : lower_statement(*next);
    }
    if (!blocks_.empty()) {
      const Word& opener = blocks_.back().head->words[0];
      parse_.fail(opener.position,
                  fmt::format("this '{}' has no '{}'", opener.text, opener.text == "select" ? "endselect" : "endif"));
    }
    unbind_to(0);
    system_.procedures.push_back(std::move(procedure_));
  }

  void lower_statement(const Phrase& phrase) {
    const std::vector<Word>& words = phrase.words;
    const std::string_view keyword = words[0].text;
    if (phrase.form == Form::Operation) {
      static const absl::flat_hash_map<std::string_view, Op> ops{
          {"send", Op::Send},     {"recv", Op::Receive}, {"close", Op::Close},    {"lock", Op::Lock},
          {"unlock", Op::Unlock}, {"rlock", Op::RLock},  {"runlock", Op::RUnlock}};
      const Op op = ops.at(keyword);
      emit(op, phrase).operands = {variable(words[1], op >= Op::Lock ? Form::Mutex : Form::Channel)};
    } else if (phrase.form == Form::Channel || phrase.form == Form::Mutex) {
      Step& step = emit(phrase.form == Form::Channel ? Op::NewChannel : Op::NewMutex, phrase);
      step.results = {bind(words[1], phrase.form)};
      step.note = words[1].text;
      if (phrase.form == Form::Channel) {
        step.operands = {capacity(words.back())};
      }
    } else if (phrase.form == Form::Call) {
      Step& step = emit(keyword == "call" ? Op::Call : Op::Spawn, phrase);
      step.callee = procedure_for(words[1]);
      if (const std::size_t wanted = wanted_[step.callee]->words.size(); wanted != words.size()) {
        parse_.fail(words[1].position, fmt::format("{} takes {}, not {}", words[1].text,
                                                   counted(wanted - 2, "argument"), words.size() - 2));
      }
      for (const Word& argument : std::span(words).subspan(2)) {
        step.operands.push_back(variable(argument, Form::Def));
      }
    } else {
      emit(Op::Move, phrase);
      if (keyword == "letmem") {
        bind(words[1], Form::Memory);
      }
    }
  }

  Operand capacity(const Word& word) const {
    std::int32_t number = 0;
    if (std::from_chars(word.text.begin(), word.text.end(), number).ec != std::errc() || number > largest_constant) {
      parse_.fail(word.position, fmt::format("a capacity is at most {}", largest_constant));
    }
    return Operand::constant(number);
  }

  void lower_structure(const Phrase& phrase) {
    const std::vector<Word>& words = phrase.words;
    const auto here = [&] { return static_cast<StepId>(procedure_.steps.size()); };
    if (phrase.form <= Form::IfFor || phrase.form == Form::Select) {
      blocks_.push_back({&phrase, here(), shadowed_.size(), {}});
      Step& step = emit(phrase.form == Form::Select ? Op::Select : Op::Choose, phrase);
      if (phrase.form != Form::Select) {
        step.next = {here()};
      }
      if (phrase.form == Form::IfFor) {
        step.loop = loops_++;
        step.exits = 0b10;
        step.note = words[1].text;
      } else if (phrase.form == Form::IfE) {
        data_tests_.push_back({static_cast<ProcedureId>(system_.procedures.size()), blocks_.back().step});
      }
      return;
    }
    const bool of_select = phrase.form >= Form::Case;
    if (blocks_.empty() || of_select != (blocks_.back().head->form == Form::Select) ||
        (phrase.form == Form::Else && !blocks_.back().jumps_to_end.empty())) {
      parse_.fail(words[0].position,
                  fmt::format("this '{}' belongs to no '{}'", words[0].text, of_select ? "select" : "if"));
    }
    Block& block = blocks_.back();
    unbind_to(block.outer_names);
    if (phrase.form == Form::Else || (phrase.form == Form::Case && !procedure_.steps[block.step].cases.empty())) {
      block.jumps_to_end.push_back(here());
      emit(Op::Move, phrase);
    }
    Step& head = procedure_.steps[block.step];
    if (phrase.form == Form::Case) {
      if (words.size() == 1) {
        parse_.fail(words[0].position, "expected 'send', 'recv' or 'tau' after this 'case'");
      }
      const bool silent = words[1].text == "tau";
      head.cases.push_back({.kind = silent                    ? Case::Kind::Outside
                                    : words[1].text == "send" ? Case::Kind::Send
                                                              : Case::Kind::Receive,
                            .channel = silent ? Operand::nil() : variable(words[2], Form::Channel),
                            .next = here(),
                            .position = words[1].position});
      return;
    }
    if (head.next.size() == 1) {
      head.next.push_back(here());
    }
    if (phrase.form != Form::Else) {
      for (const StepId jump : block.jumps_to_end) {
        procedure_.steps[jump].next = {here()};
      }
      blocks_.pop_back();
    }
  }

  // An `ifE` with a way that never comes back to it is the test of a loop.
  void mark_loops() {
    std::vector<std::uint32_t> first{0};  // Each procedure's steps, and then its end.
    for (const Procedure& procedure : system_.procedures) {
      first.push_back(first.back() + procedure.steps.size() + 1);
    }
    std::vector<absl::InlinedVector<std::uint32_t, 2>> successors(first.back());
    for (ProcedureId procedure = 0; procedure < system_.procedures.size(); ++procedure) {
      for (StepId id = 0; id < system_.procedures[procedure].steps.size(); ++id) {
        const Step& step = step_at(system_, {procedure, id});
        for (const StepId next : successors_of(step, id)) {
          successors[first[procedure] + id].push_back(first[procedure] + next);
        }
        if (has_callee(step.op)) {
          successors[first[procedure] + id].push_back(first[step.callee]);
        }
      }
    }
    const std::vector<std::uint32_t> cycle = number_cycles(successors);
    for (const StepRef at : data_tests_) {
      Step& test = system_.procedures[at.procedure].steps[at.step];
      const std::uint32_t own = cycle[first[at.procedure] + at.step];
      const auto leaves = [&](std::size_t way) { return cycle[first[at.procedure] + test.next[way]] != own; };
      if (own != 0 && leaves(0) != leaves(1)) {
        test.loop = loops_++;
        test.exits = leaves(0) ? 0b01 : 0b10;
      }
    }
  }

  const Parse& parse_;
  System system_;
  absl::flat_hash_map<std::string_view, Definition> definitions_;
  std::vector<const Phrase*> wanted_;  // By ProcedureId.
  std::vector<StepRef> data_tests_;
  LoopId loops_ = 0;

  Procedure procedure_;
  absl::flat_hash_map<std::string_view, Binding> names_;
  std::vector<std::pair<std::string_view, Binding>> shadowed_;
  std::vector<Block> blocks_;
};

}  // namespace

System read_migo(std::string_view text, const std::string& file) {
  if (text.starts_with("\xef\xbb\xbf")) {
    text.remove_prefix(3);
  }
  Parse parse{file};
  peg::memory_input input(text.data(), text.size(), "");
  peg::parse<grammar::program, Collect, Complain>(input, parse);
  return Lowering(parse).lower();
}

}  // namespace chanwatch::checker
