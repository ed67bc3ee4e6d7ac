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
	body := func(seed int64) []byte {
		source, err := randomProgram(Options{Seed: seed, Release: 24}).source()
		if err != nil {
			t.Fatal(err)
		}
		_, rest, _ := bytes.Cut(source, []byte("package main"))
		return rest
	}
	if !bytes.Equal(body(7), body(7)) {
		t.Error("one seed gave two programs")
	}
	if bytes.Equal(body(7), body(8)) {
		t.Error("two seeds gave one program")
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
		if err := programOfEveryPart(release).write(dir); err != nil {
			t.Fatal(err)
		}
		run("vet", ".")
		if output := run("run", ".", "300ms"); !strings.Contains(output, Success) {
			t.Errorf("with %s the program printed %q, want %q", tool, output, Success)
		}
	}
}
