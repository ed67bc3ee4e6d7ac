package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var futureProperties = append([]string{"conformance", "assertions"}, properties...)

// A specified is a program with its futures.
type specified struct {
	*program
	futures string
}

func futuresExample(name string) specified {
	p := programIn("../../examples/futures/" + name)
	return specified{p, filepath.Join(p.dir, name+".future")}
}

func newSpecified(t *testing.T, source, futures string) specified {
	t.Helper()
	p := newProgram(t, "déjà vu", source)
	return specified{p, writeFile(t, filepath.Join(p.dir, "its own.future"), futures)}
}

// changed copies it with the pairs of old and new text replaced, in the code and in the futures.
func (s specified) changed(t *testing.T, code, futures []string) specified {
	t.Helper()
	replace := func(text string, pairs []string) string {
		for i := 0; i < len(pairs); i += 2 {
			if strings.Count(text, pairs[i]) != 1 {
				t.Fatalf("the example must hold %q exactly once", pairs[i])
			}
			text = strings.Replace(text, pairs[i], pairs[i+1], 1)
		}
		return text
	}
	return newSpecified(t, replace(s.source(t), code), replace(readFile(t, s.futures), futures))
}

func (s specified) check(t *testing.T, options ...string) *checked {
	t.Helper()
	return checkInput(t, s.dir, append([]string{"--future", s.futures}, options...)...)
}

func (c *checked) wantVerdicts(t *testing.T, verdict string, names ...string) {
	t.Helper()
	for _, name := range names {
		if c.verdict.Properties[name] != verdict {
			t.Errorf("%s is %q (%s), want %s", name, c.verdict.Properties[name], c.verdict.Notes[name], verdict)
		}
	}
}

// wantOnly checks that there is one finding, of this kind, on the line of the code that holds the text.
func (s specified) wantOnly(t *testing.T, c *checked, kind, text string) finding {
	t.Helper()
	c.wantExit(statusFindings)
	if len(c.findings) != 1 {
		t.Fatalf("there are %d findings, want 1", len(c.findings))
	}
	found := c.findings[0]
	if found.Kind != kind || found.Site.File != s.file() || found.Site.Line != s.line(t, text) {
		t.Errorf("found %s at %v, want %s at line %d", found.Kind, found.Site, kind, s.line(t, text))
	}
	return found
}

func (s specified) wantRelated(t *testing.T, found finding, text string) {
	t.Helper()
	if !slices.ContainsFunc(found.Related, func(r relatedPlace) bool { return r.File == s.file() && r.Line == s.line(t, text) }) {
		t.Errorf("none of %v is the line of %q", found.Related, text)
	}
}

func TestFuturesOfTheExamplesHold(t *testing.T) {
	t.Parallel()
	for name, example := range map[string]struct{ parameters, covered string }{
		"sum":      {"N=1..5", "N in 1..5, value in 0..2"},
		"pipeline": {"N=0..8", "N in 0..8"},
		"bank":     {"N=1..3", "N in 1..3, amount in 1..3"},
		"pool":     {"Jobs=0..4", "Workers in 1..3, Jobs in 0..4"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := futuresExample(name).check(t, "--param", example.parameters)
			c.wantExit(0)
			c.wantVerdicts(t, "holds", futureProperties...)
			if c.verdict.Parameters != example.covered {
				t.Errorf("the verdict covers %q, want %q", c.verdict.Parameters, example.covered)
			}
			wantText(t, "the summary", c.text, example.covered, "3 functions, for all arguments")
		})
	}
}

const dropsInCode = "if i != 2 {\nsum += r.value\n}"

func TestFuturesRejectAServerThatDropsAValue(t *testing.T) {
	t.Parallel()
	s := futuresExample("sum").changed(t, []string{"sum += r.value", dropsInCode},
		[]string{"for range n {", "for i := range n {", "sum += r.value", "if i != 2 { sum += r.value }"})
	s.check(t, "--param", "N=1..2").wantExit(0)

	c := s.check(t, "--param", "N=1..5")
	found := s.wantOnly(t, c, "property-violation", "sum := <-reply")
	s.wantRelated(t, found, "reply <- sum")
	c.wantVerdicts(t, "holds", "conformance")
	c.wantVerdicts(t, "fails", "assertions")
	c.wantVerdicts(t, "unknown", properties...)
	wantText(t, "the finding", c.text, "`sum == total` is false", "when: N = 3", "assert sum == total")

	// The run shows three values, and a sum that lacks the third.
	var sent []int
	for _, match := range regexp.MustCompile(`sends \{value: (\d)\}`).FindAllStringSubmatch(c.text, -1) {
		sent = append(sent, int(match[1][0]-'0'))
	}
	if len(sent) != 3 || sent[2] == 0 {
		t.Fatalf("the clients send %v", sent)
	}
	wantText(t, "the message", found.Message, fmt.Sprintf("sum = %d, total = %d", sent[0]+sent[1], sent[0]+sent[1]+sent[2]))
}

func TestFuturesRejectAServerThatDeparts(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]struct{ old, replacement, line, message string }{
		"drops a value":   {"sum += r.value", dropsInCode, "reply <- sum", "sends \\d+ on reply where its future would send \\d+ on reply"},
		"sends one more":  {"reply <- sum", "reply <- sum + 1", "reply <- sum", "sends \\d+ on reply where its future would send \\d+ on reply"},
		"answers at once": {"sum += r.value", "sum += r.value\nr.reply <- 7", "r.reply <- 7", "sends 7 on r.reply where"},
		"reads too many":  {"i < n", "i <= n", "r := <-requests", "receives from requests where its future would return"},
		"answers one":     {"reply <- sum", "waiting[0] <- sum; _ = reply", "waiting[0] <- sum", `on waiting\[0\] where its future would send \d+ on reply`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := futuresExample("sum").changed(t, []string{change.old, change.replacement}, nil)
			c := s.check(t, "--param", "N=1..2") // The first is found although it takes three clients.
			found := s.wantOnly(t, c, "property-violation", change.line)
			if !regexp.MustCompile(change.message).MatchString(found.Message) || found.Related[0].File != s.futures {
				t.Errorf("the finding says %q, and points to %v", found.Message, found.Related)
			}
			c.wantVerdicts(t, "fails", "conformance")
			c.wantVerdicts(t, "unknown", futureProperties[1:]...)
		})
	}
}

func TestFuturesPointToTheLoopThatEndsEarly(t *testing.T) {
	t.Parallel()
	s := futuresExample("sum").changed(t, []string{"i < n", "i < n-1"}, nil)
	s.wantRelated(t, s.wantOnly(t, s.check(t), "property-violation", "func server"), "i < n-1")
}

func TestFuturesShowARunThatGoesOnAfterAPanic(t *testing.T) {
	t.Parallel()
	c := futuresExample("pool").changed(t, []string{"\t\twg.Wait()\n", "\t\t_ = &wg\n"}, []string{"\twg.Wait()\n", ""}).check(t)
	c.wantVerdicts(t, "fails", "assertions", "channel-safety")
	wantText(t, "the finding", c.text, "`count == Jobs` is false: Jobs = 1, count = 0")
}

// Each makes the same mistake in the code and in its future, so only the composition can find it.
func TestFuturesFindWhatGoesWrongBetweenFunctions(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct {
		example             string
		code, futures       []string
		kind, line, related string
	}{
		"deadlock": {"sum", []string{"wg.Add(n)", "wg.Add(n + 1)"}, []string{"wg.Add(N)", "wg.Add(N + 1)"},
			"global-deadlock", "wg.Wait()", ""},
		"leak": {"bank", []string{"return <-a.closing", "return 0"},
			[]string{"balance := <-a.closing", "balance := 0", "balance == owed && ", ""},
			"partial-deadlock", "select {", "a := &account"},
		"leftover": {"pipeline", []string{"sum += square", "return square"},
			[]string{"collect(n, sum+square, squares)", "return"},
			"unreceived-message", "squares := make", "out <- v * v"},
		"panic": {"pool", []string{"\t\twg.Wait()\n", "\t\t_ = &wg\n"}, []string{"\twg.Wait()\n", "", "assert count == Jobs", ""},
			"send-on-closed", "results <- result", "close(results)"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := futuresExample(fault.example).changed(t, fault.code, fault.futures)
			c := s.check(t)
			c.wantVerdicts(t, "holds", "conformance")
			if found := s.wantOnly(t, c, fault.kind, fault.line); fault.related != "" {
				s.wantRelated(t, found, fault.related)
			}
		})
	}
}

// The package has a function for each way that is known to follow a future, to leave it, and to hide that.
func TestFuturesConformance(t *testing.T) {
	t.Parallel()
	p := programIn("testdata/futures")
	c := checkInput(t, p.dir, "--future", filepath.Join(p.dir, "all.future"))
	reported := map[string]string{}
	for _, found := range c.findings {
		reported[fmt.Sprintf("%s:%d departs", filepath.Base(found.Site.File), found.Site.Line)] = found.Message
	}
	for _, match := range regexp.MustCompile(`(?m)^unknown: \S+ at \S*?(\w+\.go:\d+) in \S+ (.*)`).FindAllStringSubmatch(c.text, -1) {
		reported[match[1]+" unknown"] = match[2]
	}
	ties, marks := 0, 0
	for _, file := range []string{"follows.go", "departs.go", "unknown.go"} {
		source := readFile(t, filepath.Join(p.dir, file))
		ties += len(regexp.MustCompile(`(?m)^\s*//chanwatch:future`).FindAllString(source, -1))
		for i, line := range strings.Split(source, "\n") {
			if mark := regexp.MustCompile(`// (departs|unknown): (.*)`).FindStringSubmatch(line); mark != nil {
				key := fmt.Sprintf("%s:%d %s", file, i+1, mark[1])
				wantText(t, key+" "+reported[key], reported[key], mark[2])
				delete(reported, key)
				marks++
			}
		}
	}
	for key, message := range reported {
		t.Errorf("%s is surplus: %s", key, message)
	}
	if held := c.verdict.Fragments.Held - 1; held != ties-marks {
		t.Errorf("%d functions follow their futures, want %d", held, ties-marks)
	}
}

const doublesAndSends = `package main

//chanwatch:future double
func double(n int, out chan int) {
	_ = make([]int, n)
	v := 1
	for range n {
		v *= 2
	}
	out <- v
}

func main() {}
`

func doubling(t *testing.T, argument string) specified {
	return newSpecified(t, doublesAndSends, `
future main(N int) { c := make(chan int); go double(`+argument+`, c); v := <-c; assert v > 0 && v < 1<<40 }
future double(n int, out chan int) { v := 1; for range n { v *= 2 }; out <- v }`)
}

func TestFuturesSayWhatTheVerdictRestsOn(t *testing.T) {
	t.Parallel()
	c := doubling(t, "N").check(t, "--param", "N=0..27")
	c.wantExit(0)
	wantText(t, "the note", c.verdict.Notes["conformance"], "non-negative arguments", "no function is tied to main")

	for reason, c := range map[string]*checked{
		"when N = 28, at its own.future:3, a number is beyond": doubling(t, "N").check(t, "--param", "N=27..28"),
		"when N = 1, at its own.future:3, n is negative":       doubling(t, "N-2").check(t),
		"a loop makes more than 100000 rounds":                 futuresExample("sum").changed(t, nil, []string{"assert sum == total", "for k := 0; k < 1; {}"}).check(t, "--param", "N=1"),
		"more than 10 states":                                  futuresExample("sum").check(t, "--max-states", "10"),
	} {
		c.wantExit(statusInconclusive)
		c.wantVerdicts(t, "unknown", futureProperties[1:]...)
		wantText(t, "the note", c.verdict.Notes["assertions"], reason)
	}
}

func TestFuturesCoverTheConstantThatTheCodeHas(t *testing.T) {
	t.Parallel()
	s := futuresExample("pipeline").changed(t, []string{"//chanwatch:future main", "//chanwatch:future main(7)", "2 * n", "14"}, nil)
	if c := s.check(t); c.verdict.Parameters != "N = 7" || c.letters() != "YYYY" {
		t.Errorf("the verdicts are %s, for %s", c.letters(), c.verdict.Parameters)
	}
	c := s.check(t, "--param", "N=1..5")
	c.wantExit(statusInconclusive)
	wantText(t, "the note", c.verdict.Notes["assertions"], "main.total has N = 7")
}

func TestFuturesCarryNoVerdictToCodeThatIsUnknown(t *testing.T) {
	t.Parallel()
	s := futuresExample("sum").changed(t, []string{"sum := 0", "sum := 0\nnew(sync.Once).Do(nil)"}, nil)
	c := s.check(t)
	c.wantExit(statusInconclusive)
	c.wantVerdicts(t, "unknown", futureProperties...)
	wantText(t, "the note", c.verdict.Notes["conformance"], fmt.Sprintf("main.go:%d", s.line(t, "Do(nil)")))
}

func TestFuturesReadAFileFromWindows(t *testing.T) {
	t.Parallel()
	sum := futuresExample("sum")
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	newSpecified(t, windows(sum.source(t)), windows("// Déjà vu\n\n"+readFile(t, sum.futures))).check(t).wantExit(0)
}

func TestFuturesRefuseBadInput(t *testing.T) {
	t.Parallel()
	sum := futuresExample("sum")
	for text, cause := range map[string]string{
		"future main() {\n\tç := 1 + true\n}":        `:2:9: expected int, but found bool\n +2 \|  ç := 1 \+ true\n +\|         \^\n`,
		"future main() {\n\tc <- 1\n}":               `:2:2: c is not declared`,
		"future main() {":                            `:1:15: this brace is never closed`,
		"future other() {}":                          `no future named main`,
		"":                                           `no future named main`,
		"future main(c chan int) {}":                 `parameters of main are ints`,
		"future main() { go main(1) }":               `main takes no more arguments`,
		"ghost g int\nfuture main() { if g > 0 {} }": `:2:20: g is a ghost`,
		"future main() { c := make(chan bool); assert <-c }":    `cannot also communicate`,
		"future main() { for { defer close(nil) } }":            `defer cannot be inside`,
		"future main() { x := 99999999999999999999 }":           `not a whole number`,
		"future main() { \x1b[2J }":                             `no meaning.*\\x1b\[2J`,
		"const x = " + strings.Repeat("(", 100000):              `nested more than 100 deep`,
		"future main() {}" + strings.Repeat("\n", 1<<20):        `over 1 MiB`,
		"future main() {" + strings.Repeat("for{};", 1e5) + "}": `too large`,
	} {
		file := writeFile(t, filepath.Join(t.TempDir(), "bad.future"), text)
		refuses(t, cause, "check", sum.dir, "--future", file)
	}
	refuses(t, "cannot read absent.future", "check", sum.dir, "--future", "absent.future")
	refuses(t, "--param names M", "check", sum.dir, "--future", sum.futures, "--param", "M=1..2")
	refuses(t, "--classic does not go with", "check", sum.dir, "--future", sum.futures, "--classic")
	for comment, cause := range map[string]string{
		"//chanwatch:future servant":         `main.go:\d+: .* has no future servant`,
		"//chanwatch:future server(n)":       `main.go:\d+: the future server takes 2 arguments, and gets 1`,
		"//chanwatch:future server(n, reqs)": `main.go:\d+: main.server has no parameter or captured variable reqs`,
		"//chanwatch:future server\n":        `main.go:\d+: no function starts below`,
	} {
		refuses(t, cause, "check", sum.changed(t, []string{"//chanwatch:future server", comment}, nil).dir, "--future", sum.futures)
	}
	refuses(t, "no function .* is tied", "check", newProgram(t, "bare", "package main\n\nfunc main() {}\n").dir, "--future", sum.futures)
}

// The exports to mCRL2 and to Promela are spelled from the same guarded commands, and SPIN can be had.
func TestFuturesExport(t *testing.T) {
	t.Parallel()
	right := futuresExample("sum")
	export := func(s specified, format string) string {
		return succeed(t, chanwatch, "check", s.dir, "--future", s.futures, "--param", "N=1..2", "--export", format).stdout()
	}
	wantText(t, "the mCRL2 model", export(right, "mcrl2"), "proc Go(", "-> misuse", "\ninit Go(")

	needTool(t, "spin")
	needTool(t, "tcc")
	wrong := right.changed(t, nil, []string{"sum += r.value", "sum = r.value"})
	for s, verdict := range map[specified]string{right: "errors: 0", wrong: "assertion violated"} {
		dir := t.TempDir()
		writeFile(t, filepath.Join(dir, "model.pml"), export(s, "promela"))
		command := exec.Command("sh", "-c", "spin -a model.pml && tcc -w -DSAFETY -DVECTORSZ=16384 -o pan pan.c && ./pan")
		command.Dir = dir
		output, err := command.CombinedOutput()
		check(t, err)
		wantText(t, "SPIN's verdict "+string(output), string(output), verdict)
	}
}

func TestPageOfADeparture(t *testing.T) {
	t.Parallel()
	needTool(t, "chromium")
	s := futuresExample("sum").changed(t, []string{"reply <- sum", "reply <- sum + 1"}, nil)
	file := pageFile(t)
	s.check(t, "--html", file).wantExit(statusFindings)
	b := openPage(t, file)
	b.wantText("body", "property-violation", "where its future would send", "reply <- sum + 1", "conformance")
}
