// Check_source measures `chanwatch check` on Go source, and fails if a figure misses its target.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const usage = "usage, from tools/bench: go run ./check_source CHANWATCH rows|goker|modules"

type record struct {
	Type      string
	Site      struct{ File string }
	Findings  int
	Fragments struct{ Held, Failed, Unknown int }
	Sorts     map[string]map[string]int `json:"fragments_by_sort"`
}

type result struct {
	findings  []record
	summary   record
	wall, cpu time.Duration
	megabytes int64 // Of the largest process.
}

type bench struct{ chanwatch, cache string }

func (b bench) check(dir string, args ...string) (r result, err error) {
	command := exec.Command(b.chanwatch, append([]string{"check", "--json", "-"}, args...)...)
	command.Dir, command.Env = dir, append(os.Environ(), "CHANWATCH_CACHE="+b.cache)
	start := time.Now()
	output, err := command.Output()
	var exit *exec.ExitError
	if errors.As(err, &exit) && exit.ExitCode() != 1 && exit.ExitCode() != 3 {
		return r, fmt.Errorf("%s: %w\n%s", command, err, exit.Stderr)
	} else if err != nil && exit == nil {
		return r, err
	}
	state := command.ProcessState
	r.wall, r.cpu = time.Since(start), state.UserTime()+state.SystemTime()
	r.megabytes = state.SysUsage().(*syscall.Rusage).Maxrss >> 10
	for line := range bytes.Lines(output) {
		var each record
		if err := json.Unmarshal(line, &each); err != nil {
			return r, err
		}
		if each.Type == "finding" {
			r.findings = append(r.findings, each)
		} else {
			r.summary = each
		}
	}
	return r, nil
}

func (b bench) rows() (met bool, err error) {
	rows, _ := filepath.Glob("../../tests/benchmark/*_*")
	met = len(rows) > 0
	for _, row := range rows {
		var runs [2]result
		for i := range runs {
			if runs[i], err = b.check(row, ".", "--classic"); err != nil {
				return false, err
			}
		}
		fmt.Printf("%-20s first %.2f s, again %.2f s\n", filepath.Base(row), runs[0].wall.Seconds(), runs[1].wall.Seconds())
		met = met && runs[1].wall < time.Second
	}
	return met, nil
}

func (b bench) goker() (met bool, err error) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return false, err
	}
	dir := filepath.Join(b.cache, "goker")
	source := filepath.Join(strings.TrimSpace(string(root)), "src/runtime/testdata/testgoroutineleakprofile/goker")
	if err := errors.Join(os.CopyFS(dir, os.DirFS(source)),
		os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module goker\n\ngo 1.26\n"), 0o644)); err != nil {
		return false, err
	}
	r, err := b.check(dir, ".")
	if err != nil {
		return false, err
	}
	flagged := map[string]bool{}
	for _, finding := range r.findings {
		flagged[filepath.Base(finding.Site.File)] = true
	}
	kernels, _ := filepath.Glob(filepath.Join(dir, "*[0-9].go"))
	var missed []string
	for _, kernel := range kernels {
		if !flagged[filepath.Base(kernel)] {
			missed = append(missed, filepath.Base(kernel))
		}
	}
	found := len(kernels) - len(missed)
	fmt.Printf("%d of %d kernels flagged in %.1f s (%.1f s of CPU); missed: %v\n", found, len(kernels), r.wall.Seconds(), r.cpu.Seconds(), missed)
	return found >= 45, nil
}

func (b bench) modules() (met bool, err error) {
	met = true
	for _, pattern := range []string{"net/http", "google.golang.org/grpc/...", "github.com/nats-io/nats-server/v2/server/...", "go.etcd.io/etcd/server/v3/..."} {
		r, err := b.check("testdata/modules", pattern)
		if err != nil {
			return false, err
		}
		f := r.summary.Fragments
		decided := float64(f.Held+f.Failed) / float64(f.Held+f.Failed+f.Unknown)
		fmt.Printf("%s: %.0f s, %.0f s of CPU, %d MB; %d findings; %d held, %d failed, %d unknown: %.0f%% decided\n  %v\n", pattern,
			r.wall.Seconds(), r.cpu.Seconds(), r.megabytes, r.summary.Findings, f.Held, f.Failed, f.Unknown, 100*decided, r.summary.Sorts)
		met = met && r.wall < 5*time.Minute && r.megabytes < 8<<10 && decided >= 0.8
	}
	return met, nil
}

func measure() (met bool, err error) {
	parts := map[string]func(bench) (bool, error){"rows": bench.rows, "goker": bench.goker, "modules": bench.modules}
	if len(os.Args) != 3 || parts[os.Args[2]] == nil {
		return false, errors.New(usage)
	}
	var b bench
	if b.chanwatch, err = filepath.Abs(os.Args[1]); err != nil {
		return false, err
	}
	if b.cache, err = os.MkdirTemp("", "chanwatch-bench-"); err != nil {
		return false, err
	}
	defer os.RemoveAll(b.cache)
	return parts[os.Args[2]](b)
}

func main() {
	met, err := measure()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	if !met {
		fmt.Println("a target was missed")
		os.Exit(1)
	}
}
