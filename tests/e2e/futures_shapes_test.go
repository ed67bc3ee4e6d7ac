package e2e

import (
	"path/filepath"
	"strings"
	"testing"
)

func futuresShape(t *testing.T, name string) specified {
	t.Helper()
	dir := filepath.Join("testdata/future_shapes", name)
	return newSpecified(t, readFile(t, filepath.Join(dir, "main.go")), readFile(t, filepath.Join(dir, name+".future")))
}

// Each holds as it is written, and departs on the right line once its code has a fault.
func TestFuturesOfOtherShapes(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct{ old, replacement, line string }{
		"mapreduce": {"data[n/2:]", "data[:n-n/2]", "data[:n-n/2]"},
		"queue":     {"queue = queue[1:]", "queue = queue[:len(queue)-1]", "select {"},
		"store":     {"r.reply <- 0", "r.reply <- 1", "r.reply <- 1"},
		"pointers":  {"r.reply <- sum", "r.reply <- sum - r.value", "r.reply <- sum"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			right := futuresShape(t, name)
			c := right.check(t)
			c.wantExit(0)
			c.wantVerdicts(t, "holds", futureProperties...)

			wrong := right.changed(t, []string{fault.old, fault.replacement}, nil)
			c = wrong.check(t)
			c.wantVerdicts(t, "fails", "conformance")
			wrong.wantOnly(t, c, "property-violation", fault.line)
		})
	}
}

func TestFuturesShowTheValuesOfAPartOfASlice(t *testing.T) {
	t.Parallel()
	s := futuresShape(t, "mapreduce").changed(t, []string{"data[n/2:]", "data[:n-n/2]"}, []string{"data[N/2:]", "data[:N-N/2]"})
	c := s.check(t)
	c.wantVerdicts(t, "holds", "conformance")
	wantText(t, "the finding", s.wantOnly(t, c, "property-violation", "return <-out").Message, "N = 2, total = 0, want = 1")
}

func TestFuturesCheckThatAChannelOfPointersIsOpen(t *testing.T) {
	t.Parallel()
	c := futuresShape(t, "pointers").changed(t, []string{"go server(n, in)", "go server(n, in)\nclose(in)\nselect {}"},
		[]string{"go server(N, in)", "go server(N, in)\nclose(in)\nselect {}"}).check(t, "--param", "N=1")
	wantText(t, "the note", c.verdict.Notes["conformance"], "on open channels")
	c.wantVerdicts(t, "unknown", "channel-safety", "assertions")
	wantText(t, "the note", c.verdict.Notes["channel-safety"], "in can be closed, and the code then gets a nil pointer")
}

func TestFuturesNameEachValueOfADefinition(t *testing.T) {
	t.Parallel()
	c := futuresShape(t, "pointers").changed(t, nil, []string{"sum == total", "sum > total"}).check(t, "--param", "N=1")
	wantText(t, "the run", c.text, "makes in\n", "makes done\n")
}

func TestFuturesDoubtWhatPrintingOrAPointerMayChange(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]struct{ old, replacement, reason string }{
		"a method that acts": {"func main()", "func (r *request) String() string { close(r.reply); return `` }\nfunc main()",
			"a value with methods"},
		"a generic method": {"//chanwatch:future main\nfunc run(n int) {",
			"type box[T any] struct{}\nfunc (box[T]) String() string { select {} }\n//chanwatch:future main\nfunc run(n int) { fmt.Println(box[int]{})",
			"a value with methods"},
		"a write through a slice": {"r.reply <- sum", "pending[0].value++\nr.reply <- sum", "written after goroutines share it"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := futuresShape(t, "pointers").changed(t, []string{change.old, change.replacement}, nil).check(t, "--param", "N=1")
			c.wantVerdicts(t, "unknown", futureProperties...)
			wantText(t, "the report", c.text, change.reason)
		})
	}
}

// Main waits for ever, since the source never sends the 1 that its future allows.
const neverStops = `package main

//chanwatch:future source
func source(c chan int) {
	for {
		c <- 0
	}
}

//chanwatch:future sink
func sink(c, done chan int) {
	for v := range c {
		if v == 1 {
			done <- v
		}
	}
}

//chanwatch:future main
func main() {
	c, done := make(chan int), make(chan int)
	go source(c)
	go sink(c, done)
	for range done {
	}
}
`

const mayStop = `future source(c chan int) { for { c <- any(0, 1) } }
future sink(c, done chan int) { for v := range c { if v == 1 { done <- v } } }
future main() { c, done := make(chan int), make(chan int); go source(c); go sink(c, done); for range done {} }`

func TestFuturesDoNotCountOnAChoiceThatTheCodeMayNeverMake(t *testing.T) {
	t.Parallel()
	for _, futures := range []string{mayStop, strings.Replace(mayStop, "c <- any(0, 1)", "either { c <- 0 } or { c <- 1 }", 1)} {
		c := newSpecified(t, neverStops, futures).check(t)
		c.wantExit(statusInconclusive)
		c.wantVerdicts(t, "holds", "conformance", "global-deadlock-freedom", "channel-safety", "assertions")
		c.wantVerdicts(t, "unknown", "liveness", "eventual-reception")
		wantText(t, "the note", c.verdict.Notes["liveness"], "the choice at its own.future:1 can be made without end")
	}
	onlyData := newSpecified(t, neverStops, mayStop).changed(t, []string{"v == 1", "true"}, []string{"v == 1", "true"})
	onlyData.check(t).wantExit(0)
}

const callsRun = `package main

import (
	"log"
	"runtime"
	"sync"
)

type stuck struct{}

func (stuck) Write([]byte) (int, error) { select {} }

func lock(mu *sync.Mutex) { mu.Lock() }

//chanwatch:future main
func run(mu *sync.Mutex) {
	if mu != nil {
		lock(mu)
		mu.Unlock()
	}
	log.Print("done")
}

func main() {
	var mu sync.Mutex
	log.Print(runtime.Version())
	run(&mu)
}
`

func TestFuturesDoubtWhatCodeWithNoFutureSetsUp(t *testing.T) {
	t.Parallel()
	plain := newSpecified(t, callsRun, "future main() {}\n")
	plain.check(t).wantVerdicts(t, "holds", futureProperties...)
	const held = "a mutex that other code can lock"
	for setUp, reason := range map[string]string{"log.SetOutput(stuck{})": "may run what log.SetOutput is given",
		"mu.Lock()": held, "lock(&mu)": held, "sync.Locker(&mu).Lock()": held, "take := mu.Lock; take()": held,
		"runtime.SetFinalizer(&mu, (*sync.Mutex).Lock)": held} {
		c := plain.changed(t, []string{"run(&mu)", setUp + "; run(&mu)"}, nil).check(t)
		c.wantVerdicts(t, "unknown", futureProperties...)
		wantText(t, "the report", c.text, reason)
	}
}
