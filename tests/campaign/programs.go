package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"chanwatch/tests/campaign/gen"
)

const programsRow = "%6v  %-28v %9v %9v  %v\n"

func programsCommand(flags *flag.FlagSet, args []string, out io.Writer) error {
	var t tools
	t.addFlags(flags)
	first := flags.Int64("seed", 1, "the first seed")
	seeds := flags.Int64("seeds", 12, "run at least this many seeds")
	wanted := flags.Int("snapshots", 0, "go on to further seeds until there are this many snapshots, or a seed has failed")
	verdicts := flags.Int("verdicts", 0, "likewise, but count only the verdicts that were taken with a model")
	instances := flags.Bool("instances", false, "run the programs of instances, routes and guards")
	modelOnly := flags.Bool("model-only", false, "skip each program's run without a model")
	duration := flags.Duration("duration", 5*time.Second, "how long each program repeats its rounds")
	pauseEvery := flags.Duration("pause-every", 2*time.Millisecond, "the time between snapshots")
	plant := flags.Bool("plant", false, "plant one real leak in each program, and fail unless it is proven")
	parent := flags.String("dir", os.TempDir(), "keep failing seeds in a new `folder` under this one")
	flags.Parse(args)
	if flags.NArg() != 0 || *first < 0 || *seeds < 1 || *duration <= 0 || *pauseEvery <= 0 {
		return errors.New("programs takes only flags; -seed must not be negative, and -seeds and the durations must be positive")
	}
	if err := t.locate(); err != nil {
		return err
	}
	work, err := newWorkDir(*parent)
	if err != nil {
		return err
	}
	defer os.Remove(work) // It is empty unless a seed failed.

	var bareTotal, modelTotal, failed int
	fmt.Fprintf(out, programsRow, "seed", fmt.Sprintf("build (Go 1.%d)", t.release), "no model", "model", "result")
	tooFew := func() bool { return bareTotal+modelTotal < *wanted || modelTotal < *verdicts }
	for seed := *first; seed < *first+*seeds || (tooFew() && failed == 0); seed++ {
		options := gen.Options{Seed: seed, Release: t.release, Plant: *plant, Instances: *instances}
		trial := trial{
			tools: &t, Options: options, variant: variantOf(seed, t.release),
			dir: filepath.Join(work, fmt.Sprint("seed-", seed)), duration: *duration, pauseEvery: *pauseEvery,
		}
		var bare, model outcome
		details := ""
		if err := trial.prepare(); err != nil {
			details = indented("preparing", []string{err.Error()})
		} else {
			if !*modelOnly {
				bare = trial.monitor(false)
			}
			model = trial.monitor(true)
			details = indented("no model", bare.problems) + indented("model", model.problems)
		}
		bareTotal += bare.snapshots
		modelTotal += model.snapshots
		result := "ok"
		if details != "" {
			failed++
			result = "FAILED, kept in " + trial.dir + details
		} else if err := os.RemoveAll(trial.dir); err != nil {
			return err
		}
		fmt.Fprintf(out, programsRow, seed, trial.name, bare.snapshots, model.snapshots, result)
	}
	fmt.Fprintf(out, programsRow, "total", fmt.Sprint(bareTotal+modelTotal, " snapshots"), bareTotal, modelTotal, fmt.Sprint(failed, " failed"))
	if failed > 0 {
		return errFailed
	}
	return nil
}

func indented(label string, problems []string) (text string) {
	for _, problem := range problems {
		text += "\n        " + label + ": " + problem
	}
	return text
}
