package e2e

import "testing"

const answerOnce = "<-c.in\nc.out <- 1"

func TestVerifyDoubtsChannelsThatComeByDifferentWays(t *testing.T) {
	t.Parallel()
	const dialer = "go func() {\nfor range 3 {\nc := dial#()\ngo client#(c)\n"
	const table = "func all#(parts []func()) { for _, part := range parts { go part() } }"
	const buffered = "c := &conn#{in: make(chan Request, 3), out: make(chan Reply, 3)}\nparts := []func(){func() { client#(c) }, func() { server#(c) }}\n"
	verifyScenes(t, "1.23", []scene{
		{name: "a closure of the last round", verdict: "unknown", server: answerOnce,
			start: "var last func(chan Request)\nfor range 3 {\nc := dial#()\ngo client#(c)\nif last != nil { go last(c.in) }\n" +
				"last = func(in chan Request) { server#(&conn#{in: in, out: c.out}) }\n}"},
		{name: "a closure of this round", verdict: "holds", server: answerOnce,
			start: "for range 3 {\nc := dial#()\ngo client#(c)\ngo func(in chan Request) { server#(&conn#{in: in, out: c.out}) }(c.in)\n}"},
		{name: "a closure that a helper calls", verdict: "holds", server: "<-c.in\ncall#(func() { c.out <- 1 })",
			start: "for range 3 {\nc := dial#()\ngo client#(c)\ngo server#(c)\n}", more: "func call#(f func()) { f() }"},
		{name: "two queues", verdict: "unknown", server: answerOnce,
			start: "ins, outs := make(chan chan Request), make(chan chan Reply)\n" + dialer +
				"go func() { ins <- c.in }()\ngo func() { outs <- c.out }()\n}\n}()\nfor range 3 { go server#(&conn#{in: <-ins, out: <-outs}) }"},
		{name: "one queue, twice", verdict: "unknown", server: answerOnce, more: "func next#(q chan *conn#) *conn# { return <-q }",
			start: "q := make(chan *conn#)\n" + dialer + "q <- c\n}\n}()\ngo server#(&conn#{in: next#(q).in, out: next#(q).out})"},
		{name: "one queue", verdict: "holds", server: answerOnce,
			start: "q := make(chan *conn#)\n" + dialer + "q <- c\n}\n}()\ngo server#(<-q)"},
		{name: "an earlier call's channel", verdict: "unknown", server: answerOnce, start: "chain#(nil, 3)",
			more: "func chain#(out chan Reply, n int) {\nc := dial#()\ngo client#(c)\nif out != nil { go server#(&conn#{in: c.in, out: out}) }\nif n > 0 { chain#(c.out, n-1) }\n}"},
		{name: "a table that is run once", verdict: "holds", server: answerOnce, start: buffered + "all#(parts)\nall#([]func(){func() {}})", more: table},
		{name: "a table that is run again", verdict: "unknown", server: answerOnce, start: buffered + "for range 3 { all#(parts) }", more: table},
		{name: "a table that is doubled", verdict: "unknown", server: answerOnce, start: buffered + "all#(append(parts, parts...))", more: table},
		{name: "a table with copies", verdict: "unknown", server: answerOnce, start: buffered + "all#(append(parts, parts[0], parts[1]))", more: table},
		{name: "one connection, passed again and again", verdict: "unknown", server: answerOnce,
			start: "c := dial#()\nfor range 3 { run#(c) }\nrun#(dial#())", more: "func run#(c *conn#) {\ngo client#(c)\ngo server#(c)\n}"},
		{name: "connections that are reused", verdict: "unknown", server: answerOnce,
			start: "var all []*conn#\nfor range 2 { all = append(all, dial#()) }\nfor i := range 4 {\nc := all[i%2]\ngo client#(c)\ngo server#(c)\n}"},
		{name: "a list with one connection twice", verdict: "unknown", server: answerOnce,
			start: "var all []*conn#\nfor range 2 {\nc := dial#()\nall = append(all, c, c)\n}\nfor _, c := range all {\ngo client#(c)\ngo server#(c)\n}"},
		{name: "reply channels from a table", verdict: "unknown", server: "r := <-c.in\nr.back <- 1", more: "var backs# = map[int]chan Reply{}",
			client: "back := backs#[len(os.Args)]\nc.in <- Request{back: back}\n<-back",
			start:  "for i := range 3 { backs#[i] = make(chan Reply) }\nc := dial#()\nfor range 3 {\ngo client#(c)\ngo server#(c)\n}"},
		{name: "a nil channel", verdict: "unknown", server: "r := <-c.in\nvar out chan Reply\nif r.n > 0 { out = c.out }\nout <- 1"},
	})
}

func TestVerifyDoubtsClosesThatMayComeFirst(t *testing.T) {
	t.Parallel()
	const group = "c := dial#()\nvar wg sync.WaitGroup\n"
	const both = "go func() {\ndefer wg.Done()\nclient#(c)\n}()\ngo func() {\nserver#(c)\nwg.Done()\n}()\n"
	const closing = "wg.Wait()\nclose(c.in)\nclose(c.out)"
	const serving = "go client#(c)\ngo func() {\ndefer wg.Done()\nserver#(c)\n}()\n"
	verifyScenes(t, "1.25", []scene{
		{name: "deferred before the call", verdict: "holds", server: answerOnce, start: "c := dial#()\ngo client#(c)\ndefer close(c.in)\nserver#(c)"},
		{name: "deferred, with a way round the call", verdict: "unknown", server: answerOnce,
			start: "c := dial#()\ngo client#(c)\ndefer close(c.in)\nif len(os.Args) > 1 { return }\nserver#(c)"},
		{name: "deferred, with a panic before the call", verdict: "unknown", server: answerOnce,
			start: "c := dial#()\ngo client#(c)\ndefer func() { recover() }()\ndefer close(c.in)\nprintln(os.Args[1])\nserver#(c)"},
		{name: "the next session's channel", verdict: "unknown", server: answerOnce,
			start: "c := dial#()\nfor range 3 {\nnext := dial#()\ngo client#(c)\nserver#(c)\nclose(next.in)\nc = next\n}"},
		{name: "another session's, by the role", verdict: "unknown", server: answerOnce + "\nif c.previous != nil { close(c.previous.out) }",
			start: "var last *conn#\nfor range 3 {\nc := dial#()\nc.previous = last\ngo client#(c)\ngo server#(c)\nlast = c\n}"},
		{name: "another session's, of two", verdict: "unknown", server: answerOnce + "\nif c.previous != nil { close(c.previous.out) }",
			start: "a := dial#()\nb := &conn#{in: make(chan Request), out: make(chan Reply), previous: a}\ngo client#(a)\ngo server#(a)\ngo client#(b)\ngo server#(b)"},
		{name: "its own, of two", verdict: "holds", server: "defer close(c.out)\n" + answerOnce,
			start: "a, b := dial#(), dial#()\ngo client#(a)\ngo server#(a)\ngo client#(b)\ngo server#(b)"},
		{name: "after a wait for both", verdict: "holds", server: answerOnce, start: group + "wg.Add(2)\n" + both + closing},
		{name: "after a wait for one", verdict: "holds", server: answerOnce, start: group + "wg.Add(1)\n" + serving + closing},
		{name: "after WaitGroup.Go", verdict: "holds", server: answerOnce,
			start: group + "wg.Go(func() { client#(c) })\nwg.Go(func() { server#(c) })\n" + closing},
		{name: "after a wait in a goroutine", verdict: "holds", server: answerOnce, start: group + "wg.Add(1)\n" + serving + "go func() {\n" + closing + "\n}()"},
		{name: "after a wait in each round", verdict: "holds", server: answerOnce, start: "for range 3 {\n" + group + "wg.Add(2)\n" + both + closing + "\n}"},
		{name: "a wait that begins too soon", verdict: "unknown", server: answerOnce, start: group + "go func() {\n" + closing + "\n}()\nwg.Add(1)\n" + serving},
		{name: "fewer added than started", verdict: "unknown", server: answerOnce, start: group + "wg.Add(1)\ngo func() { wg.Done() }()\n" + serving + closing},
		{name: "a count that is too low", verdict: "unknown", server: answerOnce, start: group + "wg.Add(1)\ngo wg.Done()\n" + serving + closing},
		{name: "done too soon", verdict: "unknown", server: answerOnce,
			start: group + "wg.Add(1)\ngo client#(c)\ngo func() {\nwg.Done()\nserver#(c)\n}()\n" + closing},
		{name: "done twice by another", verdict: "unknown", server: answerOnce,
			start: group + "wg.Add(2)\ngo func() { for range 2 { wg.Done() } }()\n" + serving + closing},
		{name: "a wait for another group", verdict: "unknown", server: answerOnce,
			start: group + "var other sync.WaitGroup\nwg.Add(1)\n" + serving + "other.Wait()\nclose(c.out)"},
		{name: "a close before the wait", verdict: "unknown", server: answerOnce, start: group + "wg.Add(1)\n" + serving + "close(c.out)\nwg.Wait()"},
	})
}

func TestVerifyDoesNotFailOnWhatTheLibraryNeverReturns(t *testing.T) {
	t.Parallel()
	verifyScenes(t, "1.23", []scene{
		{name: "a write to memory", verdict: "unknown", server: "var b strings.Builder\nif _, err := b.WriteString((<-c.in).text); err != nil { return }\nc.out <- 1"},
		{name: "an empty prefix", verdict: "unknown", server: "if !strings.HasPrefix((<-c.in).text, ``) { return }\nc.out <- 1"},
		{name: "a prefix of itself", verdict: "unknown", server: "s := (<-c.in).text\nif !strings.HasPrefix(s, s) { return }\nc.out <- 1"},
		{name: "a prefix", verdict: "fails", server: "if !strings.HasPrefix((<-c.in).text, `a`) { return }\nc.out <- 1"},
		{name: "a test of no error", verdict: "unknown", server: "<-c.in\nif os.NewSyscallError(`x`, nil) != nil { return }\nc.out <- 1"},
		{name: "a constant address", verdict: "unknown", server: "<-c.in\nif _, _, err := net.SplitHostPort(`a:1`); err != nil { return }\nc.out <- 1"},
		{name: "long texts that differ late", verdict: "fails",
			server: "s := (<-c.in).text\nconst long = `0123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890`\n" +
				"if s == long+`a` { c.out <- 1 }\nif s != long+`b` { c.out <- 2 }"},
	})
}

const crossing = `package main

type Job int
type Part int
type Sum int

func boss(jobs chan Job, sums chan Sum)     { jobs <- 1; <-sums }
func worker(jobs chan Job, parts chan Part) { <-jobs; parts <- 1 }
func adder(parts chan Part, sums chan Sum)  { <-parts; sums <- 1 }

func main() {
	shared := make(chan Job)
	for range 3 {
		jobs, parts, sums := make(chan Job), make(chan Part), make(chan Sum)
		go boss(jobs, sums)
		go worker(jobs, parts)
		go adder(parts, sums)
	}
	_ = shared
	select {}
}
`

func TestVerifyDoubtsSessionsThatCrossThroughAThirdRole(t *testing.T) {
	t.Parallel()
	c := castSource(t, "global protocol P(role Boss, role Worker, role Adder) { job() from Boss to Worker; part() from Worker to Adder; sum() from Adder to Boss; }",
		crossing, "Boss", "Worker", "Adder")
	c.verify(t, 0)
	wantText(t, "the note", c.withEdit(t, "sums := make(chan Job),", "sums := shared,").verify(t, statusInconclusive).summary.Notes["Worker"], "another")
}

func TestVerifyFindsTheOtherEndsOfAPeerWithNoFunction(t *testing.T) {
	t.Parallel()
	const many = "for range 3 {\nc := dial#()\ngo client#(c)\ngo server#(c)\n}"
	verifyScenes(t, "1.23", []scene{
		{name: "one session", verdict: "holds", alone: true, server: answerOnce},
		{name: "many, which it closes", verdict: "holds", alone: true, server: "defer close(c.out)\n" + answerOnce, start: many},
		{name: "two", verdict: "holds", alone: true, server: answerOnce,
			start: "a, b := dial#(), dial#()\ngo client#(a)\ngo server#(a)\ngo client#(b)\ngo server#(b)"},
		{name: "two that are crossed", verdict: "unknown", alone: true, server: answerOnce,
			start: "a, b := dial#(), dial#()\ngo client#(a)\ngo client#(b)\ngo server#(&conn#{in: a.in, out: b.out})"},
		{name: "another element", verdict: "unknown", alone: true, server: answerOnce,
			start: "var all []*conn#\nfor range 2 { all = append(all, dial#()) }\ngo client#(all[1])\ngo server#(&conn#{in: all[1].in, out: all[0].out})"},
		{name: "a close by other code", verdict: "unknown", alone: true, server: answerOnce, start: "c := dial#()\ngo client#(c)\ngo server#(c)\nclose(c.out)"},
	})
	seller := example("twobuyer", "plain")
	seller.options = []string{"--role", "Seller=main.seller"}
	seller.verify(t, 0)
}

const deputising = `package main

import (
	"os"
	"reflect"
	"sync"
	"sync/atomic"
	"syscall"
)

type Ask struct{}
type Tell struct{}
type Bye struct{}

func asker(out chan Ask, in chan Tell, bye chan Bye) {
	out <- Ask{}
	<-in
	<-bye
}

var (
	once  sync.Once
	jobs  = make(chan func())
	later atomic.Value
)

//go:noinline
func oracle(in chan Ask, out chan Tell, bye chan Bye) {
	<-in
	switch os.Args[1] {
	case "reflection":
		reflect.ValueOf(out).Send(reflect.ValueOf(Tell{}))
	case "pool":
		once.Do(func() {
			go func() {
				for job := range jobs {
					job()
				}
			}()
		})
		jobs <- func() { out <- Tell{} }
		jobs <- func() {}
	case "later":
		later.Store(func() { out <- Tell{}; bye <- Bye{} })
		return
	}
	bye <- Bye{}
}

func main() {
	for range 2 {
		asks, tells, byes := make(chan Ask), make(chan Tell), make(chan Bye)
		if os.Args[1] != "later" {
			go oracle(asks, tells, byes)
			asker(asks, tells, byes)
			continue
		}
		var returned sync.WaitGroup
		returned.Add(1)
		go func() {
			oracle(asks, tells, byes)
			returned.Done()
			syscall.Nanosleep(&syscall.Timespec{Sec: 3600}, nil)
			later.Load().(func())()
		}()
		go func() { asks <- Ask{} }()
		returned.Wait()
	}
}
`

func TestNothingIsProvenOfARoleThatOtherCodeActsFor(t *testing.T) {
	t.Parallel()
	c := castSource(t, "global protocol P(role Asker, role Oracle) { Ask() from Asker to Oracle; Tell() from Oracle to Asker; Bye() from Oracle to Asker; }",
		deputising, "Asker", "Oracle")
	for _, how := range []string{"reflection", "pool", "later"} {
		r := c.watch(t, nil, how)
		for _, found := range r.violations() {
			if found.Certainty == "proven" {
				t.Errorf("%s: it found %+v", how, found)
			}
		}
		if r.summary.Sessions == (sessions{}) {
			t.Errorf("%s: no session was seen", how)
		}
	}
}
