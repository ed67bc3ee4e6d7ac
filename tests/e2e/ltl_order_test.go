package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

const orderPrelude = `package main

type pair struct{ a, b int }

var (
	x    int
	list []int
	at   *pair
	c    chan int
)

func reset() { x, list, at, c = 1, []int{1, 2, 3}, &pair{1, 2}, make(chan int, 1) }
func bump() int {
	x, list, at, c = x+1, []int{4, 5, 6, 7}, &pair{3, 4}, make(chan int, 1)
	return 2
}
func join(a, b int) int     { return a*10 + b }
func first(all ...int) int  { return all[0] }
func boxed(all ...any) int  { return all[0].(int) }
func both() (int, int)      { return x, bump() }
func (p *pair) plus(n int) int { return p.a + n }
func later() chan int {
	done := make(chan int)
	go func() { done <- 0; x = 5; done <- 1 }()
	return done
}
`

// Each gives r a value that depends on whether a variable is read before or after a call or a receive.
var orderStatements = []string{
	"r = x + bump()", "r = bump() + x", "r = -x*3 + bump()", "r = int(int8(x)) + bump()", "x += bump(); r = x",
	"r = join(x, bump())", "r = join(x, 0) + bump()", "r = x + join(bump(), 0)", "r = x + first(bump(), 0)",
	"r = first(x, bump())", "r = boxed(x, bump())", "r, _ = both()", "r, _ = x, bump()", "a, b := x, bump(); r = a + b",
	"r = at.a + bump()", "r = at.plus(bump())", "at.b = bump() + 7; r = at.b",
	"r = list[x] + bump()", "r = list[bump()]", "list[x] = bump(); r = first(list[2])",
	"list = append(list, bump()); r = len(list)", "r = len(list) + bump()", "r = first(list[1:]...) + bump()",
	"r = pair{x, bump()}.a", "r = (&pair{x, bump()}).a", "r = []int{x, bump()}[0]", "r = [2]int{x, bump()}[0]",
	"if x == bump() { r = 1 }", "if x < bump() { r = 1 }",
	"switch x {\ncase bump():\nr = 1\n}", "switch x + 0 {\ncase bump():\nr = 1\n}",
	"c <- bump(); r = len(c)",
	"select {\ncase c <- bump():\ndefault:\n}\nr = len(c)",
	"func() { defer func(a, _ int) { r = a }(x, bump()) }()",
	"done := later(); r = x + <-done + <-done",
	"n := 1; r = n + func() int { n++; return 0 }()",
	"old := x; bump(); r = old", "x, r = 7, x", "for _, v := range list { r += v + bump() }",
}

func TestModelReadsVariablesWhenTheCompilerDoes(t *testing.T) {
	t.Parallel()
	source, calls := orderPrelude, ""
	for i, statement := range orderStatements {
		source += fmt.Sprintf("var r%d int\nfunc case%[1]d() (r int) {\n%s\nreturn\n}\n", i, statement)
		calls += fmt.Sprintf("reset()\nr%d = case%[1]d()\nprintln(r%[1]d)\n", i)
	}
	p := newProgram(t, "order", source+"func main() {\n"+calls+"}\n")
	binary := filepath.Join(t.TempDir(), "order")
	succeed(t, "go", "-C", p.dir, "build", "-buildvcs=false", "-o", binary)
	var atoms []string
	for i, value := range strings.Fields(succeed(t, binary).stderr()) {
		atoms = append(atoms, fmt.Sprintf("r%d == %s", i, value))
	}
	if len(atoms) != len(orderStatements) {
		t.Fatalf("the program printed %d results", len(atoms))
	}
	c := checkInput(t, p.dir, "--ltl", `F G "`+strings.Join(atoms, " && ")+`"`).wantLTL(t, "holds")
	if t.Failed() {
		t.Log(atoms, c.text)
	}
}
