package gen

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func TestSeedDeterminesTheProgram(t *testing.T) {
	body := func(seed int64, instances bool) []byte {
		source, err := randomProgram(Options{Seed: seed, Release: 24, Instances: instances}).source()
		if err != nil {
			t.Fatal(err)
		}
		_, rest, _ := bytes.Cut(source, []byte("package main"))
		return rest
	}
	for _, instances := range []bool{false, true} {
		if !bytes.Equal(body(7, instances), body(7, instances)) {
			t.Error("one seed gave two programs")
		}
		if bytes.Equal(body(7, instances), body(8, instances)) {
			t.Error("two seeds gave one program")
		}
	}
}

// programOfEveryPart runs each part at least once.
func programOfEveryPart(release int) program {
	c := everything.availableIn(release)
	p := program{Options: Options{Release: release}, Phases: [][]int{nil}, GCPercent: 25, Procs: 4}
	for id := range max(len(c.waits), len(c.waiters), len(c.carriers), len(c.releases)) {
		at := func(parts []part) part { return parts[id%len(parts)] }
		carriers := []part{at(c.carriers), c.carriers[(id+7)%len(c.carriers)]}
		p.Scenarios = append(p.Scenarios, compose(id, at(c.waits), at(c.waiters), carriers, at(c.releases)))
		p.Repeated = append(p.Repeated, id)
	}
	return p
}

// instancesOfEveryPart runs each carrier both held and later, and each other part at least once.
func instancesOfEveryPart(release int, noCollector bool) program {
	k := kitFor(release, noCollector)
	if noCollector {
		k = kit{k.targets, k.waiters, k.guards[:1], k.without(func(p part) bool { return !p.has("no-collector") }).carriers, k.releases[:1]}
	}
	p := program{
		Options: Options{Release: release, Instances: true}, Phases: [][]int{nil}, GCPercent: 25, Procs: 4, NoCollector: noCollector,
	}
	for id := range max(len(k.targets), len(k.guards), len(k.carriers), len(k.releases)) {
		at := func(parts []part) part { return parts[id%len(parts)] }
		way := journey{[]part{at(k.carriers)}, at(k.releases), []part{at(k.carriers)}}
		b := barrier{at(k.guards), &journey{release: k.releases[0]}}
		if id >= len(k.guards) && !b.guard.has("blocks") {
			b.journey = nil
		}
		each := plan{
			target: at(k.targets), waiter: at(k.waiters), barriers: []barrier{b}, journey: way, Instances: 2, ReleaserQuarters: 1,
		}
		p.Scenarios = append(p.Scenarios, each.compose(id))
		p.Repeated = append(p.Repeated, id)
	}
	return p
}

func TestEveryPartReleasesItsWaiters(t *testing.T) {
	for _, tool := range append([]string{"go"}, filepath.SplitList(os.Getenv("CHANWATCH_TEST_GO"))...) {
		dir := t.TempDir()
		run := func(args ...string) string {
			command := exec.Command(tool, args...)
			command.Dir = dir
			output, err := command.CombinedOutput()
			if err != nil {
				t.Fatalf("%s: %v\n%s", command, err, output)
			}
			return string(output)
		}
		release, err := strconv.Atoi(regexp.MustCompile(`go1\.(\d+)`).FindStringSubmatch(run("version"))[1])
		if err != nil {
			t.Fatal(err)
		}
		for _, p := range []program{
			programOfEveryPart(release), instancesOfEveryPart(release, false), instancesOfEveryPart(release, true),
		} {
			if err := p.write(dir); err != nil {
				t.Fatal(err)
			}
			run("vet", ".")
			if output := run("run", ".", "300ms"); !strings.Contains(output, Success) {
				t.Errorf("with %s the program printed %q, want %q", tool, output, Success)
			}
		}
	}
}
