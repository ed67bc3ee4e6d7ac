package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"chanwatch/tests/campaign/gen"
)

// statusFindings is what `chanwatch run` returns in place of the program's status.
const statusFindings = 66

// A trial is one seed's program, in a folder that also gets its binary, model and results.
type trial struct {
	*tools
	gen.Options
	variant
	dir                  string
	duration, pauseEvery time.Duration
}

// An outcome is that of one run under chanwatch.
type outcome struct {
	snapshots int
	problems  []string
}

func (t trial) path(name string) string { return filepath.Join(t.dir, name) }

func (t trial) prepare() error {
	if err := gen.Write(t.dir, t.Options); err != nil {
		return err
	}
	for _, command := range [][]string{
		slices.Concat([]string{t.goCommand, "build", "-buildvcs=false", "-o", "program"}, t.buildFlags),
		{t.chanwatch, "infer", ".", "--exe", "program", "-o", "model"},
	} {
		if output, err := t.run(invocation{dir: t.dir}, command[0], command[1:]...); err != nil {
			return fmt.Errorf("%w\n%s", err, output)
		}
	}
	return nil
}

func (t trial) monitor(withModel bool) outcome {
	name, args := "bare", []string{"run"}
	if withModel {
		name, args = "model", append(args, "--model", t.path("model"))
		// A wrong verdict may be of a moment that no second run meets.
		args = append(args, "--record", t.path("model.trace"))
	}
	results, log := t.path(name+".jsonl"), t.path(name+".log")
	args = append(args, "--pause-every", t.pauseEvery.String(), "--json", results, "--", t.path("program"), t.duration.String())
	output, runErr := t.run(invocation{dir: t.dir, env: t.variant.env, extra: t.duration}, t.chanwatch, args...)
	r, readErr := readReport(results)

	// Among instances the planted leak is within reach of live code, so its proof needs the model.
	problems := judge(r.findings, t.Plant && (withModel || !t.Instances))
	var exit *exec.ExitError
	// Status 66 must be explained by a finding in the report.
	if errors.As(runErr, &exit) && exit.ExitCode() == statusFindings && t.Plant && len(problems) == 0 {
		runErr = nil
	}
	for _, err := range []error{runErr, readErr, os.WriteFile(log, []byte(output), 0o644)} {
		if err != nil {
			problems = append(problems, err.Error())
		}
	}
	if !strings.Contains(output, gen.Success) {
		problems = append(problems, "the program did not see all its waiters released; see "+log)
	}
	// Either of these would let a run pass without having tested anything.
	if readErr == nil && r.Pauses == 0 {
		problems = append(problems, "chanwatch took no snapshot")
	}
	if readErr == nil && withModel && r.Model != "matches" {
		problems = append(problems, fmt.Sprintf("the model's state is %q, not \"matches\"", r.Model))
	}
	return outcome{r.Pauses, problems}
}

// judge lists what is wrong with the findings for a generated program.
func judge(findings []finding, planted bool) (problems []string) {
	found := false
	for _, f := range findings {
		switch {
		case f.merelySuspected():
		case planted && f.Kind == "partial-deadlock" && f.Certainty == "proven" && !f.lingers() &&
			f.Site.Function == gen.PlantedFunction:
			found = true
		default:
			problems = append(problems, "false finding: "+f.String())
		}
	}
	if planted && !found {
		problems = append(problems, "the planted leak was not proven")
	}
	return problems
}
