package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// After this edit main does receive in the end, so a proof from the unedited model would be false.
const lookOnly, receive = "return len(readings)", "return <-readings"

func TestModelMatchesOtherBuildsOfTheSameCode(t *testing.T) {
	t.Parallel()
	needProbes(t)
	for name, flags := range map[string][]string{
		"stripped":    {"-ldflags=-s -w"},
		"pie":         {"-buildmode=pie"},
		"trimpath":    {"-trimpath"},
		"stamped":     {"-ldflags=-X main.version=v1.2.3-with-a-long-suffix"},
		"all at once": {"-buildmode=pie", "-trimpath", "-ldflags=-s -w -X main.version=v1"},
	} {
		t.Run(name, func(t *testing.T) { proveGauge(t, "--model", gauge.model(t), "--", gauge.build(t, flags...)) })
	}
	t.Run("other checkout", func(t *testing.T) {
		here, there := newProgram(t, "here", gauge.source(t)), newProgram(t, "far/away", gauge.source(t))
		proveGauge(t, "--model", here.model(t), "--", there.binary(t))
	})
}

func TestSourceBehindASymbolicLink(t *testing.T) {
	link := filepath.Join(t.TempDir(), "link")
	check(t, os.Symlink(filepath.Dir(gauge.dir), link))
	binary := gauge.binary(t)
	t.Chdir(filepath.Join(link, "gauge"))
	for _, source := range []string{filepath.Join(link, "gauge"), ".", "chanwatch/tests/services/gauge"} {
		proveGauge(t, "--src", source, binary)
	}
}

func TestModelOfEditedCodeProvesNothing(t *testing.T) {
	t.Parallel()
	needProbes(t)
	p := newProgram(t, "gauge", gauge.source(t))
	model := p.model(t)
	writeFile(t, p.file(), p.edited(t, lookOnly, receive))

	m := run(t, "--model", model, "--", p.binary(t))
	stuck := p.line(t, "at: stuck")
	m.awaitFinding("a suspicion", func(f finding) bool { return f.Site.Line == stuck })
	r := m.conclude()
	r.wantExactly(t)
	r.wantModel(t, "differs")
	wantText(t, "standard error", m.stderr(), "main.lastReading")
	wantText(t, "the program's output", m.stdout(), "last reading: 2")
}

func TestModelOfAnotherProgramDiffers(t *testing.T) {
	t.Parallel()
	needProbes(t)
	m := run(t, "--model", gauge.model(t), "--", puppet.binary(t))
	m.tell("send", "close")
	r := m.conclude()
	r.wantExactly(t)
	r.wantModel(t, "differs")
}

func TestBuildTagsSelectTheSource(t *testing.T) {
	t.Parallel()
	needProbes(t)
	p := newProgram(t, "gauge", "//go:build lab\n\n"+gauge.source(t))
	writeFile(t, filepath.Join(p.dir, "other.go"), "//go:build !lab\n\npackage main\n\nfunc main() {}\n")
	binary := p.build(t, "-tags=lab,extra")

	for name, options := range map[string]func(*testing.T) []string{
		"src":        func(*testing.T) []string { return []string{"--src", p.dir} },
		"infer exe":  func(t *testing.T) []string { return []string{"--model", p.infer(t, "--exe", binary)} },
		"infer tags": func(t *testing.T) []string { return []string{"--model", p.infer(t, "--tags", "lab,extra")} },
	} {
		t.Run(name, func(t *testing.T) {
			m := run(t, append(options(t), "--", binary)...)
			m.awaitProven("partial-deadlock")
			r := m.conclude()
			r.wantExactly(t, p.claimAt(t, "partial-deadlock", "at: stuck"))
			r.wantModel(t, "matches")
		})
	}
}

func TestInferLinksAsTheBinaryWasLinked(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ source, ldflags string }{
		"linkname": {"import _ \"unsafe\"\n\n//go:linkname wakep runtime.wakeNetPoller\nfunc wakep(int64)\n\nfunc main() { wakep(0) }\n",
			"-checklinkname=0"},
		"a C library": {"// #include <math.h>\nimport \"C\"\n\nfunc main() { println(C.cbrt(27)) }\n",
			"-s -X main.version=1 -linkmode external -extldflags '-O1 -lm'"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProgram(t, "linked", "package main\n\n"+c.source)
			wantMatch(t, p, p.build(t, "-ldflags="+c.ldflags))
		})
	}
}

func wantMatch(t *testing.T, p *program, binary string) {
	t.Helper()
	inferred := succeed(t, chanwatch, "infer", p.dir, "--exe", binary, "--no-check", "-o", scratchFile(t, "model"))
	if strings.Contains(inferred.stderr(), "differs") {
		t.Errorf("the model is not of the binary: %s", inferred.stderr())
	}
}

// profileOfOneCall is a pprof CPU profile with all its time in the call on that line. Each function has its first line.
func profileOfOneCall(caller string, callerStart, line byte, callee string, calleeStart byte) string {
	field := func(number byte, parts ...string) string {
		body := strings.Join(parts, "")
		return string([]byte{number<<3 | 2, byte(len(body))}) + body
	}
	number := func(field, value byte) string { return string([]byte{field << 3, value}) }
	const sampleType, sample, location, function, text = 1, 2, 4, 5, 6
	return field(sampleType, number(1, 1), number(2, 2)) +
		field(sample, number(1, 2), number(1, 1), number(2, 100)) +
		field(location, number(1, 1), field(4, number(1, 1), number(2, line))) +
		field(location, number(1, 2), field(4, number(1, 2), number(2, calleeStart))) +
		field(function, number(1, 1), number(2, 3), number(5, callerStart)) +
		field(function, number(1, 2), number(2, 4), number(5, calleeStart)) +
		field(text) + field(text, "samples") + field(text, "count") + field(text, caller) + field(text, callee)
}

func TestInferUsesTheProfileThatGuidedTheBuild(t *testing.T) {
	t.Parallel()
	const source = `package main

func mix(n uint64) uint64 {
	for i := range uint64(8) {
		n = n*31 + i ^ n>>7 + n<<3 ^ n>>11 + n*n ^ n>>13 + n<<5 ^ n>>17 + n*7 ^ n>>19 + n<<9 ^ n>>23 + n*11
		n = n*37 + i ^ n>>5 + n<<2 ^ n>>12 + n*n ^ n>>14 + n<<6 ^ n>>18 + n*5 ^ n>>20 + n<<8 ^ n>>24 + n*13
	}
	return n
}

func main() {
	println(mix(1))
}
`
	profile := profileOfOneCall("main.main", 11, 12, "main.mix", 3)
	built, checkout := newProgram(t, "built", source), newProgram(t, "checkout", source)
	writeFile(t, filepath.Join(checkout.dir, "profiles", "cpu.pprof"), profile)
	binary := built.build(t, "-pgo="+writeFile(t, filepath.Join(built.dir, "profiles", "cpu.pprof"), profile))
	check(t, os.RemoveAll(built.dir))
	if strings.Contains(succeed(t, "go", "tool", "nm", binary).stdout(), "main.mix") {
		t.Fatal("the profile changed no code")
	}
	wantMatch(t, checkout, binary)
}
