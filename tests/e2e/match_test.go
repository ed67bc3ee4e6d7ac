package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

// After this edit main does receive in the end, so a proof from the unedited model would be false.
const lookOnly, receive = "return len(readings)", "return <-readings"

func TestModelMatchesOtherBuildsOfTheSameCode(t *testing.T) {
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
	needProbes(t)
	m := run(t, "--model", gauge.model(t), "--", puppet.binary(t))
	m.tell("send", "close")
	r := m.conclude()
	r.wantExactly(t)
	r.wantModel(t, "differs")
}

func TestBuildTagsSelectTheSource(t *testing.T) {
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
