package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

const modulesRow = "%-36v %8v %6v %6v %7v %7v %7v  %v\n"

// A codeBase is the packages that `check` gets, and the one that `infer` gets.
type codeBase struct {
	name     string
	packages []string
	entry    string
}

// modulesCommand fails on a crash, whatever the verdicts are.
func modulesCommand(flags *flag.FlagSet, args []string, out io.Writer) error {
	var t tools
	t.addFlags(flags)
	pins := flags.String("pins", "testdata/modules", "the `folder` of a package that imports one package of each module")
	only := flags.String("only", "", "skip the modules whose path does not match this `regexp`; the standard library is std")
	timeLimit := flags.Duration("time-limit", 200*time.Millisecond, "the limit for each fragment")
	checkTime := flags.Duration("check-time", time.Second, "the limit for the check inside infer")
	flags.Parse(args)
	if flags.NArg() != 0 {
		return errors.New("modules takes only flags")
	}
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return fmt.Errorf("-only: %w", err)
	}
	if err := t.locate(); err != nil {
		return err
	}
	bases, err := t.codeBases(*pins)
	if err != nil {
		return err
	}
	work, err := newWorkDir(os.TempDir())
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)

	var tried, failed int
	fmt.Fprintf(out, modulesRow, "module", "packages", "held", "failed", "unknown", "check", "infer", "result")
	for index, base := range bases {
		if !wanted.MatchString(base.name) {
			continue
		}
		tried++
		begun := time.Now()
		results := filepath.Join(work, fmt.Sprint(index, ".jsonl"))
		r, checkErr := t.check(*pins, results, append(base.packages, "--no-cache", "--time-limit", timeLimit.String())...)
		checked := time.Now()
		inferErr := t.infer(*pins, base.entry, "-o", filepath.Join(work, "model"), "--check-time", checkTime.String())
		result := "ok"
		if err := errors.Join(checkErr, inferErr); err != nil {
			failed++
			result = "FAILED" + indented("problem", strings.Split(strings.TrimSpace(err.Error()), "\n"))
		}
		fmt.Fprintf(out, modulesRow, base.name, len(base.packages), r.Fragments.Held, r.Fragments.Failed, r.Fragments.Unknown,
			checked.Sub(begun).Round(time.Second), time.Since(checked).Round(time.Second), result)
	}
	if failed > 0 {
		return errFailed
	}
	if tried == 0 {
		return errors.New("no module was chosen")
	}
	return nil
}

// codeBases takes of each module the packages that the pins import, directly or not, as only those are sure to build.
func (t *tools) codeBases(pins string) ([]codeBase, error) {
	list := func(args ...string) ([]string, error) {
		output, err := t.run(invocation{dir: pins}, t.goCommand, append([]string{"list"}, args...)...)
		if err != nil {
			return nil, fmt.Errorf("%w\n%s", err, output)
		}
		return strings.Fields(output), nil
	}
	// The first listing downloads the modules, and says so.
	if _, err := list("-deps"); err != nil {
		return nil, err
	}
	standard, standardErr := list("-f", "{{if .GoFiles}}{{.ImportPath}}{{end}}", "std")
	entries, entriesErr := list("-f", `{{join .Imports " "}}`)
	pairs, pairsErr := list("-deps", "-f", "{{with .Module}}{{.Path}} {{$.ImportPath}}{{end}}")
	if err := errors.Join(standardErr, entriesErr, pairsErr); err != nil {
		return nil, err
	}
	moduleOf, packagesOf := map[string]string{}, map[string][]string{}
	for ; len(pairs) >= 2; pairs = pairs[2:] {
		moduleOf[pairs[1]] = pairs[0]
		packagesOf[pairs[0]] = append(packagesOf[pairs[0]], pairs[1])
	}
	bases := []codeBase{{"std", standard, "std"}}
	for _, entry := range entries {
		bases = append(bases, codeBase{moduleOf[entry], packagesOf[moduleOf[entry]], entry})
	}
	return bases, nil
}

// infer keeps its model when the check inside it fails, so only a warning shows that. The check's own run finds hangs.
func (t *tools) infer(dir string, args ...string) error {
	output, err := t.run(invocation{dir: dir}, t.chanwatch, append([]string{"infer"}, args...)...)
	if err == nil && strings.Contains(output, "has no predictions") && !strings.Contains(output, "did not end in time") {
		err = errors.New("the check inside infer failed")
	}
	if err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
}
