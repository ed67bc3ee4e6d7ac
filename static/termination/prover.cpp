// Invariants are found as Houdini does (Flanagan and Leino): guess many, and drop each that a model refutes. A ranking
// function is the simplest linear form that no model refutes; where none ranks every round, one that ranks some and
// never rises removes those, and so builds a lexicographic one. A loop diverges when an invariant shuts every way out,
// which makes it a recurrent set (Gupta and others).
#include <fmt/format.h>

#include <algorithm>

#include "static/termination/round.hpp"
#include "static/termination/subject.hpp"

namespace chanwatch::termination {
namespace {

using z3::expr;

constexpr unsigned effort_of_a_query = 3'000'000;  // In Z3's own units.
constexpr int most_queries = 400;
constexpr std::size_t most_of_each = 6;  // Variables, inputs and constants that candidates are made from.
constexpr std::size_t most_components = 4;
constexpr std::size_t most_start_conditions = 24;
// A rank stays above minus this. A floor of a type's own would "prove" that counting ends, after centuries.
constexpr std::int64_t rank_floor = std::int64_t{1} << 48;

struct OutOfEffort {};

struct Candidate {
  const Loop* loop;
  expr now;
  expr first;
  expr next;
};

struct Term {
  std::string name;
  expr now;
  expr next;
};

// A sum of a few terms.
struct Part {
  std::size_t term;
  int factor;
};
using Form = std::vector<Part>;

// The terms in one round. A rounding error only loses a form, since the solver checks each.
struct Sample {
  std::vector<long double> value;
  std::vector<long double> change;
};

template <typename Items>
auto first_few(const Items& items) {
  return std::vector(items.begin(), std::next(items.begin(), std::min(items.size(), most_of_each)));
}

// In order of size.
std::vector<Form> forms_over(std::size_t terms) {
  std::vector<Form> forms{{}};
  for (std::size_t shorter = 0; shorter < forms.size() && forms[shorter].size() < 3; ++shorter) {
    for (std::size_t term = forms[shorter].empty() ? 0 : forms[shorter].back().term + 1; term < terms; ++term) {
      for (const int factor : {1, -1}) {
        Form form = forms[shorter];
        form.push_back({term, factor});
        forms.push_back(std::move(form));
      }
    }
  }
  for (std::size_t pair = 0, count = forms.size(); pair < count; ++pair) {
    for (std::size_t doubled = 0; forms[pair].size() == 2 && doubled < 2; ++doubled) {
      Form form = forms[pair];
      form[doubled].factor *= 2;
      forms.push_back(std::move(form));
    }
  }
  forms.erase(forms.begin());
  return forms;
}

long double sum(const Form& form, const std::vector<long double>& terms) {
  long double total = 0;
  for (const Part part : form) {
    total += part.factor * terms[part.term];
  }
  return total;
}

std::string text_of(Form form, const std::vector<Term>& terms) {
  std::ranges::stable_partition(form, [](Part part) { return part.factor > 0; });
  std::string text;
  for (const Part part : form) {
    text += text.empty() ? (part.factor < 0 ? "-" : "") : (part.factor < 0 ? " - " : " + ");
    text += (std::abs(part.factor) == 2 ? "2*" : "") + terms[part.term].name;
  }
  return text;
}

class Prover {
 public:
  Prover(z3::context& context, const Subject& subject, Overflow overflow)
      : context_(context),
        loop_(subject.loop),
        round_(context, subject, overflow),
        solver_(context, z3::solver::simple()),
        repeats_(round_.repeats(loop_)),
        starts_(context.bool_val(true)) {
    z3::params settings(context);
    settings.set("rlimit", effort_of_a_query);
    solver_.set(settings);
    solver_.add(round_.facts);
    z3::expr_vector start(context);
    for (const Variable& variable : round_.variables) {
      if (variable.loop == &loop_) {
        start.push_back(variable.now == variable.first);
        own_.push_back(variable);
      }
    }
    const expr at_start = z3::mk_and(start);
    starts_ = at_start;
    own_ = first_few(own_);
    inputs_ = first_few(round_.inputs);
    make_candidates(subject.flow);
    learn_invariants();
  }

  std::optional<std::string> rank() {
    if (!model_of(starts_ && repeats_)) {
      return "it ends in its first round";
    }
    const std::vector<Term> terms = rank_terms();
    const std::vector<Form> forms = forms_over(terms.size());
    std::vector<std::string> components;
    z3::expr_vector unranked(context_);
    unranked.push_back(repeats_);
    while (model_of(z3::mk_and(unranked))) {
      const Form* form =
          components.size() < most_components ? next_component(z3::mk_and(unranked), terms, forms) : nullptr;
      if (form == nullptr) {
        return std::nullopt;
      }
      unranked.push_back(total(*form, terms, &Term::next) == total(*form, terms, &Term::now));
      components.push_back(text_of(*form, terms));
    }
    return components.size() == 1
               ? components[0] + " is a ranking function"
               : fmt::format("({}) is a lexicographic ranking function", fmt::join(components, ", "));
  }

  // A witness, if every run that finishes one round goes on for ever.
  std::optional<std::string> always_diverges() {
    const std::optional<z3::model> first = small_model_of(starts_ && repeats_);
    std::vector<Candidate> kept = own_candidates_;
    while (first && refute(kept, starts_ && repeats_, &Candidate::next)) {
    }
    return first && is_recurrent(std::move(kept)) ? std::optional(witness(*first)) : std::nullopt;
  }

  // A witness, if some run does.
  std::optional<std::string> may_diverge() {
    for (const expr& condition : start_conditions()) {
      if (const std::optional<z3::model> first = small_model_of(starts_ && repeats_ && condition)) {
        std::vector<Candidate> kept = own_candidates_;
        std::erase_if(kept, [&](const Candidate& candidate) { return !first->eval(candidate.now, true).is_true(); });
        if (is_recurrent(std::move(kept))) {
          return witness(*first);
        }
      }
    }
    return std::nullopt;
  }

 private:
  std::optional<z3::model> model_of(const expr& condition) {
    if (++queries_ > most_queries) {
      throw OutOfEffort();
    }
    solver_.push();
    solver_.add(condition);
    const z3::check_result result = solver_.check();
    if (result == z3::unknown) {
      throw OutOfEffort();
    }
    std::optional<z3::model> model = result == z3::sat ? std::optional(solver_.get_model()) : std::nullopt;
    solver_.pop();
    return model;
  }

  // With small numbers if it can, as people will read them.
  std::optional<z3::model> small_model_of(const expr& condition) {
    constexpr int limit = 12;
    z3::expr_vector small(context_);
    for (const Term& term : rank_terms()) {
      small.push_back(term.now >= -limit && term.now <= limit);
    }
    const std::optional<z3::model> model = model_of(condition && z3::mk_and(small));
    return model ? model : model_of(condition);
  }

  std::vector<expr> relations_of(const Variable& variable) const {
    std::vector<expr> others{variable.first, context_.int_val(0)};
    for (const Variable& other : first_few(round_.variables)) {
      // An outer loop's variable is fixed while an inner one runs.
      if ((other.loop == &loop_ || other.loop == variable.loop) && other.source != variable.source) {
        others.push_back(other.now);
      }
    }
    std::ranges::transform(inputs_, std::back_inserter(others), &Input::value);
    for (const std::int64_t bound : first_few(round_.bounds)) {
      others.push_back(context_.int_val(bound));
    }
    std::vector<expr> relations;
    const expr& now = variable.now;
    for (const expr& other : others) {
      relations.insert(relations.end(), {now <= other, now >= other, now<other, now> other});
      for (const std::int64_t step : first_few(round_.steps)) {
        const expr in_step = z3::mod(now - other, context_.int_val(step)) == 0;
        relations.insert(relations.end(), {in_step, !in_step});
      }
    }
    return relations;
  }

  void make_candidates(const ir::ControlFlow& flow) {
    for (const Loop& loop : flow.loops()) {
      z3::expr_vector now(context_);
      z3::expr_vector first(context_);
      z3::expr_vector next(context_);
      std::vector<expr> relations;
      for (const Variable& variable : round_.variables) {
        if (variable.loop == &loop) {
          now.push_back(variable.now);
          first.push_back(variable.first);
          next.push_back(variable.next);
          if (now.size() <= most_of_each) {
            std::ranges::copy(relations_of(variable), std::back_inserter(relations));
          }
        }
      }
      for (const Input& input : &loop == &loop_ ? inputs_ : std::vector<Input>()) {
        const expr& value = input.value;
        relations.insert(relations.end(),
                         {value <= 0, value >= 0, value < 0, value > 0, value == round_.greatest(input.measure)});
      }
      for (expr& relation : relations) {
        candidates_.push_back({&loop, relation, relation.substitute(now, first), relation.substitute(now, next)});
        if (&loop == &loop_) {
          own_candidates_.push_back(candidates_.back());
        }
      }
    }
  }

  expr all_of(const std::vector<Candidate>& candidates, expr Candidate::* when) const {
    z3::expr_vector parts(context_);
    for (const Candidate& candidate : candidates) {
      parts.push_back(candidate.*when);
    }
    return z3::mk_and(parts);
  }

  // Drops the candidates that one model of the premise makes false. Returns whether there was such a model.
  bool refute(std::vector<Candidate>& candidates, const expr& premise, expr Candidate::* when) {
    const std::optional<z3::model> model = model_of(premise && !all_of(candidates, when));
    return model && std::erase_if(candidates, [&](const Candidate& candidate) {
                      return !model->eval(candidate.*when, true).is_true();
                    }) != 0;
  }

  // Inner and outer loops rely on each other's invariants, so all are narrowed together until a pass drops nothing.
  void learn_invariants() {
    std::map<BlockId, std::vector<Candidate>> by_header;
    for (const Candidate& candidate : candidates_) {
      by_header[candidate.loop->header].push_back(candidate);
    }
    const auto assumed = [&] {
      z3::expr_vector parts(context_);
      for (const auto& [header, candidates] : by_header) {
        parts.push_back(z3::implies(round_.running({header}), all_of(candidates, &Candidate::now)));
      }
      return z3::mk_and(parts);
    };
    for (bool dropped = true; dropped;) {
      dropped = false;
      for (auto& [header, candidates] : by_header) {
        while (!candidates.empty() &&
               (refute(candidates, assumed() && round_.entered(*candidates[0].loop), &Candidate::first) ||
                refute(candidates, assumed() && round_.repeats(*candidates[0].loop), &Candidate::next))) {
          dropped = by_header.size() > 1;
        }
      }
    }
    solver_.add(assumed());
  }

  // Whether those of the candidates that rounds preserve leave no way out.
  bool is_recurrent(std::vector<Candidate> candidates) {
    while (!model_of(all_of(candidates, &Candidate::now) && round_.leaves)) {
      if (!refute(candidates, all_of(candidates, &Candidate::now) && repeats_, &Candidate::next)) {
        return true;
      }
    }
    return false;
  }

  std::vector<expr> start_conditions() const {
    z3::expr_vector still(context_);
    std::vector<expr> found;
    for (const Variable& variable : own_) {
      still.push_back(variable.next == variable.now);
      found.push_back(variable.now < 0);
      for (const Input& input : inputs_) {
        found.insert(found.end(), {variable.now > input.value, variable.now < input.value});
      }
    }
    for (const Input& input : inputs_) {
      found.insert(found.end(), {input.value < 0, input.value == 0, input.value == round_.greatest(input.measure)});
    }
    for (const std::int64_t step : first_few(round_.steps)) {
      for (const Term& term : rank_terms()) {
        found.push_back(z3::mod(term.now, context_.int_val(step)) == 1);
      }
    }
    found.insert(found.begin(), z3::mk_and(still));
    found.erase(found.begin() + std::min(found.size(), most_start_conditions), found.end());
    return found;
  }

  std::string witness(const z3::model& model) const {
    std::vector<std::string> values;
    const auto add = [&](const std::string& name, Measure measure, const expr& value) {
      const std::string number = model.eval(value, true).get_decimal_string(0);
      values.push_back(name + " = " +
                       (measure.kind != Measure::Kind::Flag ? number
                        : number == "0"                     ? "false"
                                                            : "true"));
    };
    for (const Variable& variable : own_) {
      add(variable.name, variable.measure, variable.now);
    }
    for (const Input& input : inputs_) {
      add(input.name, input.measure, input.value);
    }
    return values.empty() ? "once it starts" : fmt::format("from {}", fmt::join(values, ", "));
  }

  std::vector<Term> rank_terms() const {
    std::vector<Term> terms;
    terms.reserve(own_.size());
    for (const Variable& variable : own_) {
      terms.push_back({variable.name, variable.now, variable.next});
    }
    for (const Input& input : inputs_) {
      terms.push_back({input.name, input.value, input.value});
    }

    for (const Variable& variable : own_) {
      if (variable.measure.is_signed) {
        terms.push_back({"|" + variable.name + "|", magnitude(variable.now), magnitude(variable.next)});
      }
    }
    return terms;
  }

  expr total(const Form& form, const std::vector<Term>& terms, expr Term::* when) const {
    z3::expr_vector parts(context_);
    for (const Part part : form) {
      parts.push_back(part.factor * (terms[part.term].*when));
    }
    return z3::sum(parts);
  }

  // A form that never rises in these rounds, is above the floor whenever it falls, and falls in all or else in some.
  const Form* next_component(const expr& rounds, const std::vector<Term>& terms, const std::vector<Form>& forms) {
    std::vector<Sample> samples;
    const auto sample = [&](const expr& condition) {
      const std::optional<z3::model> model = model_of(rounds && condition);
      if (model) {
        Sample& taken = samples.emplace_back();
        for (const Term& term : terms) {
          taken.value.push_back(std::stold(model->eval(term.now, true).get_decimal_string(0)));
          taken.change.push_back(std::stold(model->eval(term.next - term.now, true).get_decimal_string(0)));
        }
      }
      return model.has_value();
    };
    for (const Term& term : terms) {
      if (!z3::eq(term.now, term.next)) {
        sample(term.next < term.now);
        sample(term.next > term.now);
      }
    }
    for (const bool always : {true, false}) {
      for (const Form& form : forms) {
        const auto falls = [&](const Sample& each) { return sum(form, each.change) < 0; };
        const auto fits = [&](const Sample& each) {
          return falls(each) ? sum(form, each.value) >= -rank_floor : !always && sum(form, each.change) == 0;
        };
        if (!std::ranges::all_of(samples, fits) || std::ranges::none_of(samples, falls)) {
          continue;
        }
        const expr now = total(form, terms, &Term::now);
        const expr next = total(form, terms, &Term::next);
        const expr ranks = next < now && now >= context_.int_val(-rank_floor);
        if (!sample(always ? !ranks : !ranks && next != now)) {
          return &form;
        }
      }
    }
    return nullptr;
  }

  z3::context& context_;
  const Loop& loop_;
  Round round_;
  z3::solver solver_;
  expr repeats_;
  expr starts_;  // This is the first round.
  std::vector<Variable> own_;
  std::vector<Input> inputs_;
  std::vector<Candidate> candidates_;
  std::vector<Candidate> own_candidates_;
  int queries_ = 0;
};

Judgement decide(z3::context& context, const Subject& subject) {
  constexpr const char* by_overflow = ", or only when a 64-bit integer overflows";
  const bool unbounded = subject.options.unbounded;
  Prover exact(context, subject, unbounded ? Overflow::Never : Overflow::Wraps);
  if (const auto ranking = exact.rank()) {
    return {.verdict = Verdict::Terminates, .reason = *ranking};
  }
  if (const auto witness = exact.always_diverges()) {
    return {.verdict = Verdict::Diverges, .reason = *witness + " it never ends"};
  }
  std::optional<Prover> without_counting;
  if (!unbounded) {
    if (const auto witness = without_counting.emplace(context, subject, Overflow::NotByCounting).always_diverges()) {
      return {.verdict = Verdict::Diverges, .reason = *witness + " it never ends" + by_overflow};
    }
    if (const auto ranking = Prover(context, subject, Overflow::Never).rank()) {
      return {.reason = fmt::format("it ends unless a 64-bit integer overflows, as {}", *ranking)};
    }
  }
  if (const auto witness = exact.may_diverge()) {
    return {.verdict = Verdict::MayDiverge, .reason = *witness + " it never ends"};
  }
  if (const auto witness = without_counting ? without_counting->may_diverge() : std::nullopt) {
    return {.verdict = Verdict::MayDiverge, .reason = *witness + " it never ends" + by_overflow};
  }
  return {};
}

}  // namespace

Judgement prove(const Subject& subject) {
  z3::context context;
  try {
    return decide(context, subject);
  } catch (const OutOfEffort&) {
    return {.reason = "its arithmetic is too hard"};
  } catch (const z3::exception& error) {
    return {.reason = fmt::format("the solver failed: {}", error.msg())};
  }
}

}  // namespace chanwatch::termination
