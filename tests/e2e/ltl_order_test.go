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

// In each, r may depend on whether a variable is read before or after a call or a receive.
var orderStatements = []string{
	"r = x + bump()", "r = bump() + x", "r = -x*3 + bump()", "r = int(int8(x)) + bump()", "x += bump(); r = x",
	"r = join(x, bump())", "r = join(x, 0) + bump()", "r = x + join(bump(), 0)", "r = x + first(bump(), 0)",
	"r = first(x, bump())", "r = boxed(x, bump())", "r, _ = both()", "r, _ = x, bump()", "a, b := x, bump(); r = a + b",
	"r = at.a + bump()", "r = at.plus(bump())", "at.b = bump() + 7; r = at.b",
	"r = list[x] + bump()", "r = list[bump()]", "list[x] = bump(); r = first(list[2])",
	"list = append(list, bump()); r = len(list)", "r = len(list) + bump()", "r = first(list[1:]...) + bump()",
	"r = pair{x, bump()}.a", "r = (&pair{x, bump()}).a", "r = []int{x, bump()}[0]", "r = [2]int{x, bump()}[0]",
	"if x == bump() { r = 1 }", "if x < bump() { r = 1 }",
	"switch x + 0 {\ncase bump():\nr = 1\n}",
	"c <- bump(); r = len(c)",
	"select {\ncase c <- bump():\ndefault:\n}\nr = len(c)",
	"func() { defer func(a, _ int) { r = a }(x, bump()) }()",
	"done := later(); r = x + <-done + <-done",
	"n := 1; r = n + func() int { n++; return 0 }()",
	"for _, v := range list { r += v + bump() }", "var a, b = x, bump(); r = a + b",
	"r = boxed(x, new(bump()))", "r = boxed(x, len(list) > 0 && bump() > 0)", "r = boxed(x, at == nil || x > 0 && bump() > 0, x)",
	"select {\ncase c <- x + bump():\n}\nr = len(c)",
}

// Go fixes the order of these.
var fixedStatements = []string{
	"old := x; bump(); r = old", "x, r = 7, x", "bump(); r = x", "r = bump() + join(bump(), 0)",
	"switch x {\ncase bump():\nr = 1\n}", "switch bump() {\ncase x:\nr = 1\n}", "if bump() > 0 && x == 2 { r = 1 }",
	"select {\ncase c <- 1:\ncase <-make(chan int, bump()):\n}\nr = len(c)",
}

// orderProgram counts the statements in a row that give r the value that the compiled code gave it.
func orderProgram(t *testing.T, statements []string) *program {
	source := orderPrelude + "var cases = []func() int{\n"
	for _, statement := range statements {
		source += fmt.Sprintf("func() (r int) {\n%s\nreturn\n},\n", statement)
	}
	source += "}\n"
	write := func(name, source string) *program {
		p := newProgram(t, name, source)
		writeFile(t, filepath.Join(p.dir, "go.mod"), "module sample\n\ngo 1.26\n")
		return p
	}
	p := write("compiled", source+"func main() { for _, f := range cases { reset(); println(f()) } }\n")
	binary := filepath.Join(t.TempDir(), "order")
	succeed(t, "go", "-C", p.dir, "build", "-buildvcs=false", "-o", binary)
	results := strings.Fields(succeed(t, binary).stderr())
	if len(results) != len(statements) {
		t.Fatalf("the program printed %d results", len(results))
	}
	return write("order", source+fmt.Sprintf(`var compiled = []int{%s}
var agreed int
func main() {
	for i, f := range cases {
		reset()
		if got := f(); got != compiled[i] {
			return
		}
		agreed++
	}
}
`, strings.Join(results, ", ")))
}

func TestModelTakesTheCompilersOrderAmongOthers(t *testing.T) {
	t.Parallel()
	p := orderProgram(t, orderStatements)
	checkInput(t, p.dir, "--ltl", fmt.Sprintf(`G "agreed < %d"`, len(orderStatements))).wantLTL(t, "fails")
	checkInput(t, p.dir, "--ltl", `F "agreed > 0"`).wantLTL(t, "fails")
}

func TestModelKeepsTheOrdersThatGoFixes(t *testing.T) {
	t.Parallel()
	p := orderProgram(t, fixedStatements)
	checkInput(t, p.dir, "--ltl", fmt.Sprintf(`F "agreed == %d"`, len(fixedStatements))).wantLTL(t, "holds")
}

const dependsOnItsVersion = `package main

var isNil bool
var sum int

func main() {
	defer func() { isNil = recover() == nil }()
	var reads []func()
	for i := 0; i < 2; i++ {
		reads = append(reads, func() { sum += i })
	}
	for _, v := range []int{10, 20} {
		reads = append(reads, func() { sum += v })
	}
	for _, read := range reads {
		read()
	}
	panic(nil)
}
`

func TestModelFollowsTheLanguageVersion(t *testing.T) {
	t.Parallel()
	for name, each := range map[string]struct{ version, header, end string }{
		"none":       {"", "", "isNil && sum == 44"},
		"1.21":       {"go 1.21", "", "!isNil && sum == 44"},
		"overridden": {"go 1.20", "//go:debug panicnil=0\n", "!isNil && sum == 44"},
		"asked for":  {"go 1.22", "//go:debug panicnil=1\n", "isNil && sum == 31"},
		"of a file":  {"go 1.22", "//go:build go1.21\n\n", "!isNil && sum == 44"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProgram(t, "versioned", each.header+dependsOnItsVersion)
			writeFile(t, filepath.Join(p.dir, "go.mod"), "module sample\n\n"+each.version+"\n")
			checkInput(t, p.dir, "--ltl", `F G "`+each.end+`"`).wantLTL(t, "holds")
		})
	}
}

func TestModelInitialisesPackagesAsGoMay(t *testing.T) {
	t.Parallel()
	p := newProgram(t, "packages", "package main\n\nimport (\n_ \"sample/b\"\n_ \"sample/a\"\n)\n\nfunc main() {}\n")
	write := func(name, body string) {
		writeFile(t, filepath.Join(p.dir, name, name+".go"), "package "+name+"\n"+body+"\n")
	}
	write("z", "const Nothing = 0")
	write("registry", "var Order int")
	write("a", `import "sample/registry"; func init() { registry.Order = registry.Order*10 + 1 }`)
	write("b", `import "sample/registry"; func init() { registry.Order = registry.Order*10 + 2 }`)
	checkInput(t, p.dir, "--ltl", `G "Order == 12"`).wantLTL(t, "holds")

	// By the language a now waits for z, which the linker leaves out.
	write("a", `import ("sample/registry"; "sample/z"); func init() { registry.Order = registry.Order*10 + 1 + z.Nothing }`)
	checkInput(t, p.dir, "--ltl", `G "Order == 12"`).wantLTL(t, "fails")
	checkInput(t, p.dir, "--ltl", `G "Order == 21"`).wantLTL(t, "fails")
}

func TestDoubtfulInitializersLeaveLTLUnknown(t *testing.T) {
	t.Parallel()
	for reason, declarations := range map[string]string{
		"text may be set by go:embed": "import _ `embed`\n//go:embed main.go\n\nvar text string\nvar zero int\nvar r = zero + len(text)",
		"cpus may be set by":          "import _ `unsafe`\n//go:linkname cpus runtime.ncpu\nvar cpus int32\nvar r = cpus",
		"through an interface": "type t struct{}\nfunc (t) get() int { return late }\n" +
			"var r = interface{ get() int }(t{}).get()\nvar late = 5",
		"may never end": "var stuck bool //chanwatch:input\nvar r int\nfunc init() { for stuck {} }",
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			p := newProgram(t, "initialised", "package main\n"+declarations+"\nfunc main() {}\n")
			wantText(t, "the note", checkInput(t, p.dir, "--ltl", `F "r == 0"`).wantLTL(t, "unknown").verdict.Notes["ltl"], reason)
		})
	}
}
