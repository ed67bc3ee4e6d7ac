package main

import (
	"cmp"
	"flag"
	"fmt"
	"go/build"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

var defaultPackages = []string{"context", "sync", "time", "io", "os/exec", "database/sql", "net/http"}

const suitesRow = "%-34v %-9v %9v %9v  %v\n"

func stdlibCommand(flags *flag.FlagSet, args []string, out io.Writer) error {
	return runSuites("", flags, args, out)
}

func suitesCommand(flags *flag.FlagSet, args []string, out io.Writer) error {
	return runSuites("testdata/suites", flags, args, out)
}

// runSuites tests what the package in the folder pins imports, or with no folder the standard library. It fails only on
// chanwatch's self-contradictions, since a test may really leak a goroutine.
func runSuites(pins string, flags *flag.FlagSet, args []string, out io.Writer) error {
	var t tools
	t.addFlags(flags)
	modelOnly := flags.Bool("model-only", false, "skip each suite's run without a model")
	pauseEvery := flags.Duration("pause-every", 0, "the time between snapshots (default: when chanwatch wants one)")
	parent := flags.String("dir", os.TempDir(), "keep the results in a new `folder` under this one")
	flags.Usage = func() {
		fmt.Fprintf(flags.Output(), "usage: %s [FLAGS] [PACKAGE...]\n", flags.Name())
		flags.PrintDefaults()
	}
	flags.Parse(args)
	if err := t.locate(); err != nil {
		return err
	}
	packages := flags.Args()
	if len(packages) == 0 && pins == "" {
		packages = defaultPackages
	} else if len(packages) == 0 {
		pinned, err := build.ImportDir(pins, 0)
		if err != nil {
			return err
		}
		packages = pinned.Imports
	}
	modes := []string{"bare", "model"}
	if *modelOnly {
		modes = modes[1:]
	}
	work, err := newWorkDir(*parent)
	if err != nil {
		return err
	}

	var contradictions, unfinished int
	fmt.Fprintf(out, suitesRow, "package", "mode", "snapshots", "findings", "go test")
	for _, pkg := range packages {
		for _, mode := range modes {
			dir := filepath.Join(work, strings.ReplaceAll(pkg, "/", "_")+"-"+mode)
			r, verdict, err := t.testPackage(pins, pkg, dir, mode == "model", *pauseEvery)
			fmt.Fprintf(out, suitesRow, pkg, mode, r.Pauses, len(r.findings), verdict)
			contradictions += listFindings(out, r.findings)
			if err != nil {
				unfinished++
				fmt.Fprintf(out, "    error: %v\n", err)
			}
		}
	}
	fmt.Fprintf(out, "%d retracted or model-mismatch; the results and logs are in %s\n", contradictions, work)
	if contradictions > 0 {
		return errFailed
	}
	if unfinished > 0 {
		return fmt.Errorf("%d runs gave no usable result", unfinished)
	}
	return nil
}

// testPackage also says how the tests themselves fared: pauses can upset those that measure time.
func (t *tools) testPackage(pins, pkg, dir string, withModel bool, pauseEvery time.Duration) (r report, verdict string, err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return r, "not run", err
	}
	wrapper := `"` + t.chanwatch + `" run --output-dir "` + dir + `"`
	if withModel {
		wrapper += " --src ."
	}
	if pauseEvery > 0 {
		wrapper += " --pause-every " + pauseEvery.String()
	}
	output, testErr := t.run(invocation{dir: cmp.Or(pins, dir)}, t.goCommand, "test", "-vet=off", "-short", "-count=1", "-exec", wrapper, pkg)
	switch {
	case testErr == nil:
		verdict = "passed"
	case strings.Contains("\n"+output, "\nPASS\n"):
		verdict = "passed, but chanwatch's status was not 0"
	default:
		verdict = "failed"
	}
	log := filepath.Join(dir, "go-test.log")
	if err := os.WriteFile(log, []byte(output), 0o644); err != nil {
		return r, verdict, err
	}

	var results []string
	err = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".jsonl" {
			results = append(results, path)
		}
		return err
	})
	if err != nil {
		return r, verdict, err
	}
	if len(results) != 1 {
		return r, verdict, fmt.Errorf("chanwatch wrote %d result files, not one; see %s", len(results), log)
	}
	if r, err = readReport(results[0]); err == nil && withModel && r.Model != "matches" {
		err = fmt.Errorf("the model's state is %q, not \"matches\"; see %s", r.Model, log)
	}
	return r, verdict, err
}

// listFindings prints them by kind and site, and counts the self-contradictions.
func listFindings(out io.Writer, findings []finding) (contradictions int) {
	slices.SortFunc(findings, func(a, b finding) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Certainty, b.Certainty),
			cmp.Compare(a.Site.File, b.Site.File), cmp.Compare(a.Site.Line, b.Site.Line))
	})
	for _, f := range findings {
		fmt.Fprintf(out, "    %-17s %-9s %-14s x%-4d %s\n", f.Kind, f.Certainty, f.Proof, f.Count, f.where())
		if f.selfContradiction() {
			contradictions++
		}
	}
	return contradictions
}
