package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"chanwatch/tests/campaign/gen"
)

// What a real run did. One that ended is known by its result line instead.
const (
	hung    = "hung"
	misused = "panicked"
)

// An endless subject is so by construction, so this wait only has to show that it starts.
const endlessWait = 500 * time.Millisecond

var (
	resultLine = regexp.MustCompile(`(?m)^` + gen.ResultPrefix + `\d+$|^` + gen.ResultPrefix + `-1$`)
	misuse     = regexp.MustCompile(`(?m)^(panic|fatal error): (send on closed channel|close of (closed|nil) channel|` +
		`sync: (unlock of unlocked|R?Unlock of unlocked|negative WaitGroup))`)
)

// compare runs a subject and checks it. An error is a verdict that the run contradicts, or a step that failed.
func (t *tools) compare(subject gen.Subject, dir string) (did, verdict string, err error) {
	if err := subject.Write(dir); err != nil {
		return "", "", err
	}
	if did, err = t.runSubject(subject, dir); err != nil {
		return did, "", err
	}
	args := []string{".", "--no-cache", "--time-limit", "1m"}
	if subject.Computes {
		args = append([]string{"."}, formulaBrokenBy(did)...)
	}
	r, err := t.check(dir, filepath.Join(dir, "check.jsonl"), args...)
	if err != nil {
		return did, "", err
	}
	verdict, wrong := judgeVerdicts(r, did, subject.Computes)
	if wrong != "" {
		err = fmt.Errorf("%s, under `chanwatch check %s`", wrong, strings.Join(args, " "))
	}
	return did, verdict, err
}

func (t *tools) runSubject(subject gen.Subject, dir string) (did string, err error) {
	build := []string{"build"}
	if subject.IsTest {
		build = []string{"test", "-c", "-vet=off"}
	}
	build = append(build, "-buildvcs=false", "-ldflags=-w", "-o", "program")
	if output, err := t.run(invocation{dir: dir}, t.goCommand, build...); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	in := invocation{dir: dir, limit: time.Minute}
	if subject.Endless {
		in.limit = endlessWait
	}
	output, err := t.run(in, filepath.Join(dir, "program"))
	switch {
	case err == nil && resultLine.MatchString(output):
		return resultLine.FindString(output), nil
	case strings.Contains(output, "all goroutines are asleep"), subject.Endless && errors.Is(err, context.DeadlineExceeded):
		return hung, nil
	case misuse.MatchString(output):
		return misused, nil
	}
	return "", fmt.Errorf("the program did something unforeseen: %v\n%s", err, output)
}

// formulaBrokenBy returns the options for a formula that is false of the run.
func formulaBrokenBy(did string) []string {
	if value, ended := strings.CutPrefix(did, gen.ResultPrefix); ended {
		return []string{"--ltl", `G "r != ` + value + `"`}
	}
	return []string{"--ltl", `F "r >= 0"`, "--fair"}
}

// judgeVerdicts sums a report up in one word, and says what in it the run contradicts.
func judgeVerdicts(r report, did string, computes bool) (verdict, wrong string) {
	if computes {
		if verdict = r.Properties["ltl"]; verdict == "holds" {
			wrong = "a formula holds that the run breaks"
		}
		return verdict, wrong
	}
	switch {
	case r.Fragments.Failed > 0:
		verdict = "fails"
	case r.Fragments.Unknown > 0 || (r.Fragments.Held == 0 && r.Properties["liveness"] != "holds"):
		verdict = "unknown"
	default:
		verdict = "holds"
	}
	property, broken := map[string]string{hung: "liveness", misused: "channel-safety"}[did]
	switch {
	case broken && r.Properties[property] == "holds":
		wrong = fmt.Sprintf("the program %s, but %s holds", did, property)
	case broken && verdict == "holds":
		wrong = fmt.Sprintf("the program %s, but every fragment held", did)
	}
	return verdict, wrong
}

// check runs `chanwatch check`. It is an error if that could not do its job, in whole or for one fragment.
func (t *tools) check(dir, results string, args ...string) (report, error) {
	output, err := t.run(invocation{dir: dir}, t.chanwatch, append([]string{"check", "--list-unknown", "--json", results}, args...)...)
	var exit *exec.ExitError
	if err != nil && !(errors.As(err, &exit) && (exit.ExitCode() == 1 || exit.ExitCode() == 3)) {
		return report{}, fmt.Errorf("%w\n%s", err, output)
	}
	r, err := readReport(results)
	for _, fragment := range r.UnknownFragments {
		if strings.HasPrefix(fragment.Reason, "its check ") || strings.HasPrefix(fragment.Reason, "a bug in chanwatch") {
			err = errors.Join(err, fmt.Errorf("%s: %s", fragment.Name, fragment.Reason))
		}
	}
	return r, err
}
