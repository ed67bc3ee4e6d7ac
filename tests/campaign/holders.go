package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"chanwatch/tests/campaign/gen"
)

const leastNamedShare = 0.9

// A waiter is a finding or an unproven group.
type waiter struct {
	Site    struct{ Function string }
	Related []struct {
		Role            string
		Line, Goroutine int
	}
}

type holderTally struct {
	locks, holders, named, wrong int
	missed                       map[string]int // By part.
}

func holdersCommand(flags *flag.FlagSet, args []string, out io.Writer) error {
	var t tools
	t.addFlags(flags)
	first := flags.Int64("seed", 1, "the first seed")
	seeds := flags.Int64("seeds", 10, "how many programs to scan")
	scenes := flags.Int("locks", 100, "how many locks each has")
	build := flags.String("build", "-ldflags=-s -w", "a `flag` for go build")
	parent := flags.String("dir", os.TempDir(), "keep failing seeds in a new `folder` under this one")
	verbose := flags.Bool("v", false, "list each holder that was not named")
	if err := errors.Join(flags.Parse(args), t.locate()); err != nil {
		return err
	}
	work, err := newWorkDir(*parent)
	if err != nil {
		return err
	}
	tally := holderTally{missed: map[string]int{}}
	for seed := *first; seed < *first+*seeds; seed++ {
		dir, wrong := filepath.Join(work, fmt.Sprint("seed-", seed)), tally.wrong
		source, expected := gen.Holders(seed, *scenes)
		truths, waiters, err := t.scanHolders(dir, source, *build)
		if err != nil {
			return fmt.Errorf("%s: %w", dir, err)
		}
		for index, scene := range expected {
			if problem := tally.add(scene, truths[index], waiters[scene.Waiter]); strings.HasPrefix(problem, "wrong") || (*verbose && problem != "") {
				fmt.Fprintf(out, "%s, scene %d (%s): %s\n", dir, index, scene.Parts, problem)
			}
		}
		if tally.wrong == wrong && !*verbose {
			os.RemoveAll(dir)
		}
	}
	os.Remove(work)
	return tally.conclude(t.release, out)
}

// scanHolders returns the true holders of each scene, and what the scan says of each function that waits.
func (t *tools) scanHolders(dir, source, build string) (truths [][]string, waiters map[string]waiter, err error) {
	program, results := filepath.Join(dir, "program"), filepath.Join(dir, "scan.jsonl")
	if err := errors.Join(os.Mkdir(dir, 0o755), os.WriteFile(filepath.Join(dir, "main.go"), []byte(source), 0o644),
		os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module holders\n\ngo 1.21\n"), 0o644)); err != nil {
		return nil, nil, err
	}
	if output, err := t.run(invocation{dir: dir}, t.goCommand, "build", build, "-o", program, "."); err != nil {
		return nil, nil, fmt.Errorf("%w\n%s", err, output)
	}
	target := exec.Command(program)
	printed, err := target.StdoutPipe()
	if err = errors.Join(err, target.Start()); err != nil {
		return nil, nil, err
	}
	defer target.Wait()
	defer target.Process.Kill()
	lines := bufio.NewScanner(printed)
	for lines.Scan() && lines.Text() != "READY" {
		truths = append(truths, strings.Fields(lines.Text()))
	}
	if lines.Text() != "READY" {
		return nil, nil, errors.New("the program ended early")
	}
	output, err := t.run(invocation{dir: dir}, t.chanwatch, "scan", strconv.Itoa(target.Process.Pid), "--max-pause", "10s", "--json", results)
	if exit := new(exec.ExitError); err != nil && (!errors.As(err, &exit) || exit.ExitCode() != 1) {
		return nil, nil, fmt.Errorf("%w\n%s", err, output)
	}
	waiters, err = readWaiters(results)
	return truths, waiters, err
}

func readWaiters(path string) (map[string]waiter, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	waiters := map[string]waiter{}
	for line := range strings.Lines(string(content)) {
		var record struct {
			waiter
			Unproven []waiter
		}
		if err := json.Unmarshal([]byte(line), &record); err != nil {
			return nil, err
		}
		for _, each := range append(record.Unproven, record.waiter) {
			waiters[each.Site.Function] = each
		}
	}
	return waiters, nil
}

func (tally *holderTally) add(scene gen.HolderScene, truth []string, said waiter) (problem string) {
	named := 0
	for _, related := range said.Related {
		if related.Role != "holder" {
			continue
		}
		if slices.Contains(truth, strconv.Itoa(related.Goroutine)) && slices.Contains(scene.Lines, related.Line) {
			named++
		} else {
			tally.wrong++
			problem = fmt.Sprintf("wrong: goroutine %d at line %d, for %v at %v", related.Goroutine, related.Line, truth, scene.Lines)
		}
	}
	tally.locks++
	tally.holders += len(truth)
	tally.named += named
	if named < len(truth) && problem == "" {
		for _, part := range strings.Split(scene.Parts, ", ") {
			tally.missed[part] += len(truth) - named
		}
		problem = fmt.Sprintf("%d of %v named, among %v", named, truth, said.Related)
	}
	return problem
}

func (tally *holderTally) conclude(release int, out io.Writer) error {
	share := float64(tally.named) / float64(max(tally.holders, 1))
	fmt.Fprintf(out, "Go 1.%d: %d locks, %d live holders, %d named (%.1f%%), %d wrong\n",
		release, tally.locks, tally.holders, tally.named, 100*share, tally.wrong)
	parts := slices.SortedFunc(maps.Keys(tally.missed), func(one, other string) int { return tally.missed[other] - tally.missed[one] })
	for _, part := range parts[:min(len(parts), 8)] {
		fmt.Fprintf(out, "%6d missed with %s\n", tally.missed[part], part)
	}
	if tally.wrong > 0 || share < leastNamedShare {
		return errFailed
	}
	return nil
}
