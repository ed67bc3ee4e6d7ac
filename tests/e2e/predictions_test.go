package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// Only the first fault happens when it is run with no arguments.
const twoFaults = `package main

import (
	"os"
	"time"
)

func abandon() {
	answers := make(chan int)
	go func() {
		answers <- 1 // always
	}()
}

func closeTwice() {
	done := make(chan int)
	close(done)
	close(done) // seldom
}

func main() {
	abandon()
	if len(os.Args) > 1 {
		closeTwice()
	}
	time.Sleep(time.Second)
}
`

func TestARunIsComparedWithItsPredictions(t *testing.T) {
	t.Parallel()
	p := newProgram(t, "predicted", twoFaults)
	for name, options := range map[string][]string{
		"model":    {"--model", p.model(t), "--", p.binary(t)},
		"trimpath": {"--model", p.model(t), "--", p.build(t, "-trimpath")},
	} {
		t.Run(name, func(t *testing.T) {
			m := run(t, options...)
			r := m.conclude()
			r.wantExactly(t, p.claimAt(t, "partial-deadlock", "// always"))
			if len(r.summary.Predictions) != 2 {
				t.Fatalf("the predictions are %+v", r.summary.Predictions)
			}
			for _, each := range r.summary.Predictions {
				happened := each.Site.Line == p.line(t, "// always")
				named := slices.ContainsFunc(r.findings, func(f finding) bool { return f.PredictedBy == each.ID })
				if each.Seen != happened || named != happened {
					t.Errorf("%+v does not fit %+v", each, r.findings)
				}
			}
			wantText(t, "the report", m.stderr(), "by the offline check", "seen      partial-deadlock", "not seen  double-close")
		})
	}
}

func TestAModelCarriesItsVerdictsAndIgnores(t *testing.T) {
	t.Parallel()
	p := newProgram(t, "carried", strings.Replace(twoFaults, "// seldom", "//chanwatch:ignore nobody passes arguments", 1))
	model, stuck := p.model(t), p.claimAt(t, "partial-deadlock", "// always")
	refuses(t, "holds no verdicts", "check", p.infer(t, "--no-check"))
	check(t, os.RemoveAll(p.dir))
	c := checkInput(t, model)
	c.wantExit(statusFindings)
	c.wantLetters(t, "YNNY")
	if c.verdict.Findings != 1 || c.verdict.Ignored != 1 || c.claims()[0] != stuck {
		t.Errorf("the summary is %+v, after %v", c.verdict, c.claims())
	}
	refuses(t, "default options", "check", model, "--classic")
}
