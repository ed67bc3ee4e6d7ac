package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var chains = programIn("testdata/chains")

// eachRecord decodes the monitor's JSON lines of one type.
func eachRecord[Record any](t *testing.T, m *monitor, kind string) (records []Record) {
	t.Helper()
	for line := range strings.Lines(readFile(t, m.json)) {
		if strings.HasPrefix(line, `{"type":"`+kind+`"`) && strings.HasSuffix(line, "\n") {
			var record Record
			check(t, json.Unmarshal([]byte(line), &record))
			records = append(records, record)
		}
	}
	return records
}

type explained struct {
	finding
	RootCause bool `json:"root_cause"`
	Cycle     []uint64
}

func TestOnlyKnownWaitsAreClaimed(t *testing.T) {
	t.Parallel()
	target := startReady(t, chains.binary(t))
	for column, options := range [][]string{{"--model", chains.model(t)}, nil} {
		m := scan(t, append([]string{target.pid()}, options...)...)
		r := m.conclude()
		claimed := map[int]string{}
		for _, f := range eachRecord[explained](t, m, "finding") {
			claimed[f.Site.Line] = map[[2]bool]string{{true, true}: "cycle", {true, false}: "root", {}: "neither"}[[2]bool{f.RootCause, len(f.Cycle) > 0}]
		}
		for number, line := range strings.Split(chains.source(t), "\n") {
			if _, marks, found := strings.Cut(line, "// claims: "); found && claimed[number+1] != strings.Fields(marks)[column] {
				t.Errorf("with %v, line %d is %q: %s", options, number+1, claimed[number+1], line)
			}
		}
		if writer := r.findingOnLine(t, chains.line(t, "only.config.Lock()")); options == nil {
			wantText(t, "the message", writer.Message, "may each be waiting for the next")
		}

		if name := r.findingOnLine(t, chains.line(t, "defer p.users.Wait()")).Site.Function; name != "main.(*pool[...]).Close" {
			t.Errorf("the deferred wait is in %s", name)
		}
		if internal := regexp.MustCompile(`go\.shape|deferwrap|gowrap`).FindString(m.stdout() + readFile(t, m.json)); internal != "" {
			t.Errorf("a name has the compiler's %s", internal)
		}
	}
}

// With a model, the pause that proves them reads no heap.
func TestLikeObjectsAreToldApart(t *testing.T) {
	t.Parallel()
	subject := newProgram(t, "pairs", `package main

import (
	"sync"
	"time"
)

type account struct{ mu sync.Mutex }

var accounts = []*account{{}, {}}

func transfer(from, to *account) {
	from.mu.Lock()
	defer from.mu.Unlock()
	time.Sleep(100 * time.Millisecond)
	to.mu.Lock() // at: transfer
	defer to.mu.Unlock()
}

func audit(a *account) {
	time.Sleep(90 * time.Millisecond)
	a.mu.Lock() // at: audit
	defer a.mu.Unlock()
}

func handshake() {
	ping, pong := make(chan int), make(chan int)
	go func() {
		<-ping
		pong <- 1
	}()
	<-pong // at: handshake
	ping <- 1
}

func main() {
	go audit(accounts[0])
	for i := range 2 {
		go transfer(accounts[i], accounts[1-i])
		go handshake()
	}
	time.Sleep(time.Hour)
}
`)
	m := run(t, "--model", subject.model(t), "--", subject.binary(t))
	for mark, members := range map[string]int{"at: transfer": 2, "at: handshake": 2, "at: audit": 0} {
		is := func(f finding) bool { return f.Site.Line == subject.line(t, mark) }
		m.awaitFinding(mark, is)
		all := eachRecord[explained](t, m, "finding")
		if f := all[slices.IndexFunc(all, func(f explained) bool { return is(f.finding) })]; len(f.Cycle) != members || f.RootCause != (members > 0) {
			t.Errorf("want a cycle of %d %s, got %+v", members, mark, f)
		}
	}
}

func TestAWaitWithATimeoutCanStall(t *testing.T) {
	t.Parallel()
	subject := newProgram(t, "timeouts", `package main

import "time"

func main() {
	never := make(chan int)
	go func() {
		select { // at: call
		case <-never:
		case <-time.After(time.Hour):
		}
	}()
	go func() {
		<-time.NewTimer(time.Hour).C // at: timer
	}()
	go func() {
		for ticks := time.Tick(20 * time.Millisecond); ; {
			select {
			case <-never:
			case <-ticks:
			}
		}
	}()
	time.Sleep(time.Hour)
}
`)
	m := run(t, "--stall", "2s", "--", subject.binary(t))
	wanted := []int{subject.line(t, "at: call"), subject.line(t, "at: timer")}
	for _, line := range wanted {
		m.awaitFinding(fmt.Sprint("a long wait on line ", line), func(f finding) bool { return f.Proof == "long-wait" && f.Site.Line == line })
	}
	for _, f := range m.report().findings {
		if !slices.Contains(wanted, f.Site.Line) {
			t.Errorf("a goroutine that ticks or sleeps has stalled: %+v", f)
		}
	}
}

// A look is recorded after the events that came while it was read.
func TestHistoriesAreInTimeOrder(t *testing.T) {
	t.Parallel()
	subject := newProgram(t, "busy", `package main

import "time"

func main() {
	jobs := make(chan int)
	for range 20 {
		go func() {
			for range jobs {
			}
		}()
	}
	for end := time.Now().Add(time.Second); time.Now().Before(end); time.Sleep(50 * time.Microsecond) {
		jobs <- 1
	}
	close(jobs)
}
`)
	trace := tracePath(t)
	run(t, "--record", trace, "--", subject.binary(t)).conclude()
	m := replay(t, trace, "--channel", fmt.Sprint("main.go:", subject.line(t, "make(chan")))
	m.conclude()
	var times []float64
	for line := range strings.Lines(m.stdout()) {
		var seconds float64
		if read, _ := fmt.Sscanf(line, "%fs  goroutine", &seconds); read == 1 {
			times = append(times, seconds)
		}
	}
	if len(times) < 20 || !slices.IsSorted(times) {
		t.Errorf("want many steps in the order of their times, got %d:\n%.3000s", len(times), m.stdout())
	}
}
