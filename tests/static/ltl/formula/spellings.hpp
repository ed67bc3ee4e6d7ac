#pragma once

#include <utility>

namespace chanwatch::ltl {

// Formulas, each with its meaning in the plainest syntax. Both our parser and Spot's are held to these.
inline constexpr std::pair<const char*, const char*> spellings[] = {
    {"a xor b & c | d", "(a xor (b & c)) | d"},
    {"a | b xor c", "a | (b xor c)"},
    {"a -> b <-> c -> d", "a -> (b <-> (c -> d))"},
    {"a | b -> c & d", "(a | b) -> (c & d)"},
    {"a U b U c", "a U (b U c)"},
    {"a R b W c M d", "a R (b W (c M d))"},
    {"a & b U c", "a & (b U c)"},
    {"!a U b", "(!a) U b"},
    {"G a U X b & c", "((G a) U (X b)) & c"},
    {"a V b", "a R b"},
    {"~a + b * c", "(!a) | (b & c)"},
    {"a /\\ b \\/ c", "(a & b) | c"},
    {"a && b || c ^ d", "(a & b) | (c xor d)"},
    {"a => b <=> c", "a -> (b <-> c)"},
    {"a --> b <--> c", "a -> (b <-> c)"},
    {"[]<>a -> ()b", "(G (F a)) -> (X b)"},
    {"F[]a", "F (G a)"},
    {"GFa", "G (F a)"},
    {"XG!Fa", "X (G (!(F a)))"},
    {"Finished", "F \"inished\""},
    {"F1 U X0", "\"F1\" U \"X0\""},
    {"Ready & aUb", "\"Ready\" & \"aUb\""},
    {"(a)Ub", "a U b"},
    {"Gmain.a_1", "G \"main.a_1\""},
    {"1U a", "F a"},
    {"FALSE R a", "G a"},
    {"(tRue U a) & (false | b)", "(F a) & b"},
    {"a=0 U \"b\"=1", "(!a) U b"},
    {"a\u0305 U b\u0304", "(!a) U (!b)"},
    {"a /* b | */ & c", "a & c"},
    {"X[3]a", "X (X (X a))"},
    {"X[0]a", "a"},
    {"X[!]a & X [ 2 !] b", "(X a) & (X (X b))"},
    {"F[1:2]a U b", "((X a) | (X (X a))) U b"},
    {"G[0..2]a", "a & (X a) & (X (X a))"},
    {"G[2,1!]a", "(X a) & (X (X a))"},
    {"F[0 to 1]a", "a | (X a)"},
    {"F[2:]a", "X (X (F a))"},
    {"G[1:$]a | F[1:inf]b", "(X (G a)) | (X (F b))"},
    {"□(a → ◇¬b)", "G (a -> (F (!b)))"},
    {"⬜⋄a ∧ ◻♢b ∨ ○c ⊕ ◯Ⓧd", "((G (F a)) & (G (F b))) | ((X c) xor (X (X d)))"},
    {"a ∩ b ∪ c ↔ d", "((a & b) | c) <-> d"},
    {"a ⟶ b ⟹ c ⇒ d ⇔ e", "a -> (b -> (c -> (d <-> e)))"},
};

}  // namespace chanwatch::ltl
