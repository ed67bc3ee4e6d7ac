// Command replay_speed records an HTTP worker pool for about 10 and 100 million events, and replays both traces.
//
// Usage: replay_speed CHANWATCH LOAD_SOURCE
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"
)

const (
	rounds         = 3
	eventsARequest = 36
	leastRate      = 5e6
	mostBytes      = 8.0
	allowedGrowth  = 1.1
)

type summary struct{ Events, Dropped, Steps, Findings int }

type replay struct {
	elapsed   time.Duration
	mebibytes float64
}

type bench struct{ chanwatch, folder string }

func (b bench) path(name string) string { return filepath.Join(b.folder, name) }

// summarise runs a chanwatch command.
func (b bench) summarise(name string, args ...string) (s summary, state *os.ProcessState, err error) {
	command := exec.Command(b.chanwatch, append([]string{name, "--json", "-"}, args...)...)
	output, err := command.Output()
	if err != nil {
		return s, nil, fmt.Errorf("%v: %w", command, err)
	}
	lines := bytes.Split(bytes.TrimSpace(output), []byte("\n"))
	return s, command.ProcessState, json.Unmarshal(lines[len(lines)-1], &s)
}

// measure returns the replay's peak memory, and whether the rate and the size are within their aims.
func (b bench) measure(events int) (mebibytes float64, good bool, err error) {
	trace := b.path(strconv.Itoa(events) + ".trace")
	live, _, err := b.summarise("run", "--model", b.path("model"), "--record", trace, "--ring-size", "128MiB", "--",
		b.path("load"), "-requests", strconv.Itoa(events/eventsARequest))
	if err != nil {
		return 0, false, err
	}
	var replays []replay
	for range rounds {
		started := time.Now()
		replayed, state, err := b.summarise("replay", trace)
		if err != nil {
			return 0, false, err
		}
		if replayed != live || live.Steps < live.Events/2 {
			return 0, false, fmt.Errorf("the run gave %+v, and its replay %+v", live, replayed)
		}
		replays = append(replays, replay{time.Since(started), float64(state.SysUsage().(*syscall.Rusage).Maxrss) / 1024})
	}
	slices.SortFunc(replays, func(one, other replay) int { return int(one.elapsed - other.elapsed) })
	file, err := os.Stat(trace)
	if err != nil {
		return 0, false, err
	}
	median := replays[rounds/2]
	rate, size := float64(live.Events)/median.elapsed.Seconds(), float64(file.Size())/float64(live.Events)
	fmt.Printf("%11d  %8d  %14.2f  %17.1f  %8.1f MiB\n", live.Events, live.Dropped, size, rate/1e6, median.mebibytes)
	return median.mebibytes, rate >= leastRate && size <= mostBytes, nil
}

func (b bench) run(source string) (good bool, err error) {
	for _, command := range []*exec.Cmd{
		exec.Command("go", "-C", source, "build", "-buildvcs=false", "-o", b.path("load")),
		exec.Command(b.chanwatch, "infer", source, "--exe", b.path("load"), "--no-check", "-o", b.path("model")),
	} {
		if output, err := command.CombinedOutput(); err != nil {
			return false, fmt.Errorf("%v: %w\n%s", command, err, output)
		}
	}
	fmt.Printf("%11s  %8s  %14s  %17s  %12s\n", "events", "dropped", "bytes an event", "millions a second", "peak memory")
	small, smallIsGood, err := b.measure(10_000_000)
	if err != nil {
		return false, err
	}
	large, largeIsGood, err := b.measure(100_000_000)
	return smallIsGood && largeIsGood && large <= allowedGrowth*small, err
}

func run() (bool, error) {
	if len(os.Args) != 3 {
		return false, errors.New("usage: replay_speed CHANWATCH LOAD_SOURCE")
	}
	folder, err := os.MkdirTemp("", "replay-speed-")
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(folder)
	return bench{os.Args[1], folder}.run(os.Args[2])
}

func main() {
	switch good, err := run(); {
	case err != nil:
		fmt.Fprintln(os.Stderr, "replay_speed:", err)
		os.Exit(2)
	case !good:
		os.Exit(1)
	}
}
