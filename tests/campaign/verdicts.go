package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"

	"chanwatch/tests/campaign/gen"
)

const verdictsRow = "%6v  %-44v %-8v %-5v %-10v %-8v %v\n"

func verdictsCommand(flags *flag.FlagSet, args []string, out io.Writer) error {
	var t tools
	t.addFlags(flags)
	first := flags.Int64("seed", 0, "the first seed")
	seeds := flags.Int64("seeds", gen.SubjectCycle(), "how many seeds; the default covers both forms of every construct")
	only := flags.String("only", "", "skip the seeds whose program's name does not match this `regexp`")
	onlyFaulty := flags.Bool("faulty", false, "skip the correct forms")
	parent := flags.String("dir", os.TempDir(), "keep failing seeds in a new `folder` under this one")
	flags.Parse(args)
	if flags.NArg() != 0 || *first < 0 || *seeds < 1 {
		return errors.New("verdicts takes only flags; -seed must not be negative, and -seeds must be positive")
	}
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return fmt.Errorf("-only: %w", err)
	}
	if err := t.locate(); err != nil {
		return err
	}
	work, err := newWorkDir(*parent)
	if err != nil {
		return err
	}
	defer os.Remove(work) // It is empty unless a seed failed.

	var programs, failed int
	verdicts := map[string]int{}
	fmt.Fprintf(out, verdictsRow, "seed", "program", "form", "go", "run", "verdict", "result")
	for seed := *first; seed < *first+*seeds; seed++ {
		subject := gen.SubjectOf(seed, t.release)
		if !wanted.MatchString(subject.Name) || (*onlyFaulty && !subject.Faulty) {
			continue
		}
		dir := filepath.Join(work, fmt.Sprint("seed-", seed))
		did, verdict, err := t.compare(subject, dir)
		programs++
		verdicts[verdict]++
		result := "ok"
		if err != nil {
			failed++
			result = "FAILED, kept in " + dir + indented("problem", []string{err.Error()})
		} else if err := os.RemoveAll(dir); err != nil {
			return err
		}
		form := map[bool]string{false: "correct", true: "faulty"}[subject.Faulty]
		fmt.Fprintf(out, verdictsRow, seed, subject.Name, form, fmt.Sprint("1.", subject.Release), did, verdict, result)
	}
	fmt.Fprintf(out, "%d programs: %d hold, %d fail, %d unknown; %d seeds failed\n",
		programs, verdicts["holds"], verdicts["fails"], verdicts["unknown"], failed)
	if failed > 0 {
		return errFailed
	}
	if programs == 0 {
		return errors.New("no seed was chosen")
	}
	return nil
}
