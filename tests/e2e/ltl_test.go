package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	fibonacci = programIn("../../examples/ltl/fibonacci")
	peterson  = programIn("../../examples/ltl/peterson")
)

const (
	exclusion = `G !("inside[0]" & "inside[1]")`
	entering  = `G ("wants[0]" -> F "inside[0]")`
)

type lasso struct {
	Kind, Message string
	Site          place
	RepeatsFrom   *int `json:"repeats_from"`
	Trace         []struct {
		place
		Goroutine int
		Action    string
		Values    map[string]string
	}
}

func (c *checked) wantLTL(t *testing.T, verdict string) *checked {
	t.Helper()
	if got := c.verdict.Properties["ltl"]; got != verdict {
		t.Errorf("ltl is %q (%s), want %s", got, c.verdict.Notes["ltl"], verdict)
	}
	c.wantExit(map[string]int{"holds": 0, "fails": statusFindings, "unknown": statusInconclusive}[verdict])
	return c
}

func TestExamplesSatisfyTheirFormulas(t *testing.T) {
	t.Parallel()
	eachProgram(t, "../../examples/ltl/*", func(t *testing.T, p *program) {
		commands := regexp.MustCompile(`chanwatch check \. --ltl '(.*)'(.*)`).FindAllStringSubmatch(p.source(t), -1)
		if len(commands) == 0 {
			t.Fatal("the example names no formula")
		}
		for _, command := range commands {
			checkInput(t, p.dir, append(strings.Fields(command[2]), "--ltl", command[1])...).wantLTL(t, "holds")
		}
	})
}

func TestBlackBoxesCutFibonaccisStatesTenfold(t *testing.T) {
	t.Parallel()
	with := checkInput(t, fibonacci.dir, "--ltl", `G "a < 10"`).wantLTL(t, "holds").verdict.States
	without := checkInput(t, fibonacci.dir, "--ltl", `G "a < 10"`, "--no-black-boxes").wantLTL(t, "holds").verdict.States
	if with == 0 || without < 10*with {
		t.Errorf("%d states with black boxes, and %d without", with, without)
	}
}

func TestViolationIsALassoInEveryForm(t *testing.T) {
	t.Parallel()
	p := newProgram(t, "a folder", strings.ReplaceAll("\ufeff"+fibonacci.edited(t, "n <= 6", "n <= 7"), "\n", "\r\n"))
	sarif, page := filepath.Join(t.TempDir(), "log.sarif"), pageFile(t)
	run := start(t, chanwatch, "check", p.dir, "--ltl", `G "main.a < 10"`, "--json", "-", "--sarif", sarif, "--html", page)
	run.wantExit(statusFindings)
	var found lasso
	check(t, json.NewDecoder(strings.NewReader(run.stdout())).Decode(&found))
	var values []string
	for _, step := range found.Trace {
		values = append(values, step.Values["main.a"])
	}
	if want := []string{"0", "1", "2", "3", "5", "8", "13"}; !slices.Equal(slices.Compact(values), want) {
		t.Errorf("a takes the values %v, want %v", values, want)
	}
	if found.Kind != "property-violation" || found.Site.Line != p.line(t, "a = fibonacci(n)") ||
		found.RepeatsFrom == nil || *found.RepeatsFrom != len(found.Trace)-1 {
		t.Errorf("want a violation at the assignment, whose last state repeats: %+v", found)
	}
	wantText(t, "the text", run.stderr(), "property-violation:", "a = fibonacci(n)", "(main.a = 13)", "repeat for ever")
	wantText(t, "the SARIF log", readFile(t, sarif), `"ltl": "fails"`, `"state"`, `"text": "13"`, "for ever: has ended")

	needTool(t, "chromium")
	b := openPage(t, page)
	b.wantText(".site .marked", "a = fibonacci(n)")
	b.wantText(".lasso .stem", "main.a", "a = fibonacci(n)", "breaks the property")
	b.wantText(".lasso .stem .changed", "13")
	b.wantText(".lasso .loop", "for ever", "has ended")
	b.click(`nav a[href="#verdicts"]`)
	b.wantText(".properties tbody tr", "ltlfails")
}

func TestLivenessNeedsFairness(t *testing.T) {
	t.Parallel()
	c := checkInput(t, peterson.dir, "--ltl", entering).wantLTL(t, "fails")
	wantText(t, "the report", c.text, "--fair rules this run out", "repeat for ever", "reads turn = ")
}

func TestAutomatonNamesTheBadRuns(t *testing.T) {
	t.Parallel()
	reaches := func(atom string) string {
		return writeFile(t, filepath.Join(t.TempDir(), "bad.hoa"), `HOA: v1 States: 2 Start: 0 AP: 1 "`+atom+`"
			Acceptance: 1 Inf(0) --BODY-- State: 0 [!0] 0 [0] 1 State: 1 {0} [t] 1 --END--`)
	}
	checkInput(t, fibonacci.dir, "--hoa", reaches("a > 8")).wantLTL(t, "holds")
	checkInput(t, fibonacci.dir, "--hoa", reaches("a == 8")).wantLTL(t, "fails")
}

const withInputs = `package main

import "os"

var width = len(os.Args) //chanwatch:input 1..3
var area, double = 0, 2 * width

func depth(n int) int {
	if n == 0 {
		return 0
	}
	return 1 + depth(n-1)
}

func main() {
	//chanwatch:input
	var flat bool
	height := 2
	if !flat {
		area = width * depth(height)
	}
}
`

func TestInputsTakeEveryValue(t *testing.T) {
	t.Parallel()
	p := newProgram(t, "inputs", withInputs)
	c := checkInput(t, p.dir, "--ltl", `G "area <= 6 && width >= 1 && double == 2*width"`).wantLTL(t, "holds")
	wantText(t, "the ranges", c.verdict.Parameters, "width in 1..3", "main.flat in 0..1")
	c = checkInput(t, p.dir, "--ltl", `G "area != 15"`, "--param", "height=0..5").wantLTL(t, "fails")
	wantText(t, "the report", c.text, "chooses 5", "chooses false", "reads width = 3")
	c = checkInput(t, p.dir, "--ltl", `G "area < 99"`, "--param", "height=0..5", "--depth", "5").wantLTL(t, "unknown")
	wantText(t, "the note", c.verdict.Notes["ltl"], fmt.Sprintf("main.go:%d", p.line(t, "1 + depth")), "more than 5 deep")
}

func TestInputMarkIsFoundAfterASpaceOrAString(t *testing.T) {
	t.Parallel()
	source := strings.NewReplacer("//chanwatch:input 1..3", "// chanwatch:input 1..3",
		"height := 2", `height := len("http://\"") + '"' //chanwatch:input 0..1`).Replace(withInputs)
	c := checkInput(t, newProgram(t, "spaced", source).dir, "--ltl", `G "area < 3"`).wantLTL(t, "fails")
	wantText(t, "the ranges", c.verdict.Parameters, "width in 1..3", "main.height in 0..1")
}

func TestLimitsLeaveLTLUnknown(t *testing.T) {
	t.Parallel()
	p := newProgram(t, "endless", "package main\n\nvar n int\n\nfunc main() {\n\tfor {\n\t\tn++\n\t}\n}\n")
	for _, limit := range [][]string{{"--max-states", "500", "500 states"}, {"--memory-limit", "8MiB", "memory limit"},
		{"--time-limit", "50ms", "time limit"}} {
		c := checkInput(t, p.dir, "--ltl", `G "n >= 0"`, limit[0], limit[1]).wantLTL(t, "unknown")
		wantText(t, "the note", c.verdict.Notes["ltl"], limit[2])
	}
}

func TestThreadsDoNotChangeAnLTLResult(t *testing.T) {
	t.Parallel()
	p := newProgram(t, "racing", `package main

var cells [4]uint8

func step(i int) {
	for {
		cells[i] = (cells[(i+1)%4] + cells[i] + 1) % 4
	}
}

func main() {
	go step(1)
	go step(2)
	go step(3)
	step(0)
}
`)
	const formula = `G "cells[0] + cells[1] + cells[2] + cells[3] < 12"`
	alone, together := checkInput(t, p.dir, "--ltl", formula, "-j", "1"), checkInput(t, p.dir, "--ltl", formula, "-j", "4")
	if alone.wantLTL(t, "fails").text != together.text || alone.verdict.States < 10000 {
		t.Errorf("want the same large search twice:\n%s\n%s", alone.text, together.text)
	}
}

func TestVariablesAreListed(t *testing.T) {
	t.Parallel()
	listing := succeed(t, chanwatch, "check", peterson.dir, "--list-variables").stdout()
	wantText(t, "the list", strings.Join(strings.Fields(listing), " "),
		"main.turn atomic.Int32 package variable at main.go:", "compete.me int32 local at main.go:")
	listing = succeed(t, chanwatch, "check", fibonacci.dir, "--list-variables", "--ltl", `G "a < 10"`).stdout()
	wantText(t, "the list", listing, "main.a ", "black boxes: main.fibonacci\n")
}

func TestSmallModelIsDrawn(t *testing.T) {
	t.Parallel()
	states := checkInput(t, peterson.dir, "--ltl", exclusion).verdict.States
	drawing := succeed(t, chanwatch, "check", peterson.dir, "--ltl", exclusion, "--format", "dot").stdout()
	if nodes := len(regexp.MustCompile(`(?m)^  s\d+ \[`).FindAllString(drawing, -1)); nodes != states {
		t.Errorf("%d states are drawn, of %d", nodes, states)
	}
	wantText(t, "the drawing", drawing, "digraph", "inside = [true false]", "s0 -> s1",
		fmt.Sprintf("g2 main.go:%d sets turn = 0", peterson.line(t, "turn.Store")))
}

func TestPINSLibraryHasTheModelsStates(t *testing.T) {
	t.Parallel()
	needTool(t, "cc")
	loader := filepath.Join(t.TempDir(), "loader")
	succeed(t, "cc", "-O1", "-rdynamic", "-o", loader, "testdata/ltl/loader.c", "-ldl")
	load := func(p *program, formula string) *process {
		library := succeed(t, chanwatch, "check", p.dir, "--ltl", formula, "--export", "pins").stdout()
		run := start(t, loader, writeFile(t, filepath.Join(t.TempDir(), "model.so"), library))
		run.finish()
		return run
	}
	states := load(peterson, exclusion).stdout()
	wantText(t, "the states", states, fmt.Sprintf("\n%d states\n", checkInput(t, peterson.dir, "--ltl", exclusion).verdict.States),
		"inside_0=1 inside_1=0 ", "atom0=1 atom1=0", "atom0=0 atom1=1")
	if strings.Contains(states, "atom0=1 atom1=1") {
		t.Error("both goroutines are inside")
	}
	faulty := newProgram(t, "faulty", peterson.edited(t, "turn.Store(other)", "turn.Store(me)"))
	wantText(t, "the faulty states", load(faulty, exclusion).stdout(), "atom0=1 atom1=1")

	wide := newProgram(t, "wide", strings.Replace(withInputs, "area = width", "area = -width << 33", 1))
	wantText(t, "the states", load(wide, `G "area < 0"`).stdout(), "area=0 area_high=0 rest=0 ", "area=0 area_high=-12 ")
	wantText(t, "the first state", load(wide, `G "area <= 0"`).stdout(), "rest=0 atom0=1 ")
	for _, formula := range []string{`F "width != 2"`, `X "area == 0"`} {
		refused := start(t, chanwatch, "check", wide.dir, "--ltl", formula, "--export", "pins")
		refused.wantExit(statusFailed)
		wantText(t, "the error", refused.stderr(), "one initial state", "--param")
	}
	lost := load(newProgram(t, "lost", "package main\n\nvar f = 1\n\nfunc main() { f = int(float32(f)) }\n"), `G "f > 0"`)
	lost.wantExit(255)
	wantText(t, "the complaint", lost.stderr(), "main.go:5", "not modelled")
}

func TestLTLRefusesBadInput(t *testing.T) {
	t.Parallel()
	marked := newProgram(t, "marked", fibonacci.edited(t, "fmt.Println(a)", "fmt.Println(a) //chanwatch:input 1..2"))
	for complaint, arguments := range map[string][]string{
		"column":                 {fibonacci.dir, "--ltl", `G ("a < 10"`},
		"no variable b":          {fibonacci.dir, "--ltl", `G "b < 10"`},
		"may mean main.i@":       {"../../examples/ltl/election", "--ltl", `G "i < 10"`},
		"is not a range of int":  {fibonacci.dir, "--ltl", `G "a < 10"`, "--param", "a=x..2"},
		"declares no variable":   {marked.dir, "--ltl", `G "a < 10"`},
		"not one main package":   {"testdata/check/library", "--ltl", "G true"},
		"for an LTL property":    {fibonacci.dir, "--fair"},
		"without data":           {fibonacci.dir, "--ltl", "G true", "--classic"},
		"cannot read absent.hoa": {fibonacci.dir, "--hoa", "absent.hoa"},
		"too large to draw":      {peterson.dir, "--format", "dot", "--max-states", "5"},
	} {
		run := start(t, chanwatch, append([]string{"check"}, arguments...)...)
		run.wantExit(statusFailed)
		wantText(t, "the error", run.stderr(), complaint)
	}
}
