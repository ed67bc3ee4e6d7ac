package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// A scene is one client and one server that are to exchange a Request and a Reply. Many share a program and a protocol,
// since loading the program is what costs. In its code, # stands for its number.
type scene struct {
	name    string
	verdict string // Of the server, or else of the client if that does not hold. Alternatives are joined by |.
	server  string
	client  string // By default, it asks and waits.
	start   string // By default, it makes c and starts both.
	more    string
	alone   bool // The client is given no function.
}

const sceneHeader = `package main

import (
	"context"
	"errors"
	"log"
	"net"
	"os"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"
)

var _ = []any{context.TODO, errors.New, os.Args, reflect.Int, runtime.GC, strconv.Itoa, strings.Cut, time.Now, log.Flags, net.IPv4len, sync.NewCond}

type Request struct {
	n    int
	text string
	back chan Reply
}
type Reply int

`

func verifyScenes(t *testing.T, goVersion string, scenes []scene) {
	source, calls, steps := sceneHeader, "", ""
	var roles, declared []string
	for number, s := range scenes {
		numbered := strings.NewReplacer("#", fmt.Sprint(number)).Replace
		source += numbered(`type conn# struct {
	in       chan Request
	out      chan Reply
	flag     bool
	previous *conn#
}

func dial#() *conn# { return &conn#{in: make(chan Request), out: make(chan Reply)} }
func client#(c *conn#) {
` + cmp.Or(s.client, "c.in <- Request{n: 1}\n<-c.out") + "\n}\nfunc server#(c *conn#) {\n" + s.server + "\n}\nfunc start#() {\n" +
			cmp.Or(s.start, "c := dial#()\ngo client#(c)\ngo server#(c)") + "\n}\n" + s.more + "\n")
		calls += numbered("start#()\n")
		steps += numbered("request() from C# to S#; reply() from S# to C#;\n")
		roles = append(roles, numbered("S#=main.server#"))
		if !s.alone {
			roles = append(roles, numbered("C#=main.client#"))
		}
		declared = append(declared, numbered("role C#, role S#"))
	}
	c := castSource(t, "global protocol P("+strings.Join(declared, ", ")+") {\n"+steps+"}", source+"func main() {\n"+calls+"}\n", roles...)
	writeFile(t, c.dir+"/go.mod", "module sample\n\ngo "+goVersion+"\n")
	status := statusInconclusive
	if slices.ContainsFunc(scenes, func(s scene) bool { return s.verdict == "fails" }) {
		status = statusFindings
	}
	summary := c.verify(t, status).summary
	for number, s := range scenes {
		role := fmt.Sprint("S", number)
		if summary.Properties[role] == "holds" && !s.alone {
			role = fmt.Sprint("C", number)
		}
		if !slices.Contains(strings.Split(s.verdict, "|"), summary.Properties[role]) {
			t.Errorf("%s: want %s, but %s %s %s", s.name, s.verdict, role, summary.Properties[role], summary.Notes[role])
		}
	}
}

func TestVerifyFollowsPanicsAndGoexit(t *testing.T) {
	t.Parallel()
	const guard = "defer func() { recover() }()\n"
	const rescue = "defer func() {\nif recover() != nil { c.out <- 0 }\n}()\n"
	verifyScenes(t, "1.23", []scene{
		{name: "a helper panics", verdict: "fails", server: guard + "check#(<-c.in)\nc.out <- 1",
			more: "func check#(r Request) { if r.n > 0 { panic(1) } }"},
		{name: "the library panics", verdict: "unknown", server: guard + "r := <-c.in\n_ = strings.Repeat(`x`, r.n)\nc.out <- 1"},
		{name: "an index", verdict: "unknown", server: guard + "r := <-c.in\nc.out <- Reply(r.text[3])"},
		{name: "a division", verdict: "unknown", server: guard + "r := <-c.in\nc.out <- Reply(7 / r.n)"},
		{name: "a nil pointer", verdict: "unknown", server: guard + "<-c.in\nprintln(c.previous.flag)\nc.out <- 1"},
		{name: "a nil map", verdict: "unknown", server: guard + "r := <-c.in\nseen#[r.n] = true\nc.out <- 1", more: "var seen# map[int]bool"},
		{name: "log.Panic", verdict: "fails", server: guard + "if r := <-c.in; r.n < 0 { log.Panic(1) }\nc.out <- 1"},
		{name: "a caller recovers", verdict: "fails", server: "if r := <-c.in; r.n < 0 { panic(1) }\nc.out <- 1",
			start: "c := dial#()\ngo client#(c)\ngo func() {\n" + guard + "server#(c)\n}()"},
		{name: "a method value recovers", verdict: "fails", server: "f := c.quiet\ndefer f()\nif r := <-c.in; r.n < 0 { panic(1) }\nc.out <- 1",
			more: "func (c *conn#) quiet() { recover() }"},
		{name: "an inner function recovers", verdict: "fails", server: "func() {\n" + guard + "if r := <-c.in; r.n < 0 { panic(1) }\nc.out <- 1\n}()"},
		{name: "a deferred call panics", verdict: "unknown", server: guard + "func() {\ndefer strings.Repeat(`x`, -1)\n<-c.in\n}()\nc.out <- 1"},
		{name: "Goexit in a helper", verdict: "unknown", server: "<-c.in\nquit#()\nc.out <- 1", more: "func quit#() { if len(os.Args) > 1 { runtime.Goexit() } }"},
		{name: "Goexit as a value", verdict: "unknown", server: "<-c.in\nleave#()\nc.out <- 1", more: "var leave# = runtime.Goexit"},
		{name: "Goexit", verdict: "fails", server: "if r := <-c.in; r.n < 0 { runtime.Goexit() }\nc.out <- 1"},
		{name: "a reply as Goexit unwinds", verdict: "holds", server: "<-c.in\ndefer func() { c.out <- 1 }()\nruntime.Goexit()"},
		{name: "nothing can panic", verdict: "holds", server: guard + "r := <-c.in\nlog.Println(r.n)\nc.out <- Reply(r.n * 2)"},
		{name: "a reply for a panic", verdict: "holds", server: "r := <-c.in\n" + rescue + "c.out <- Reply(7 / r.n)"},
		{name: "a panic after the reply", verdict: "unknown", server: "r := <-c.in\n" + rescue + "c.out <- 1\nprintln(7 / r.n)"},
		{name: "a panic that ends the process", verdict: "holds", server: "if r := <-c.in; r.n < 0 { panic(1) }\nc.out <- 1"},
	})
}

func TestVerifyFollowsTheLanguageVersion(t *testing.T) {
	t.Parallel()
	verifyScenes(t, "1.20", []scene{
		{name: "panic(nil)", verdict: "unknown",
			server: "r := <-c.in\ndefer func() {\nif recover() != nil { c.out <- 0 }\n}()\nif r.n < 0 { panic(nil) }\nc.out <- 1"},
		{name: "one variable for a whole loop", verdict: "unknown", server: "<-c.in\nc.out <- 1",
			start: "for _, c := range []*conn#{dial#(), dial#()} {\ngo func() { client#(c) }()\ngo func() { server#(c) }()\n}"},
	})
}

func TestVerifyKeepsSessionsAndChannelsApart(t *testing.T) {
	t.Parallel()
	const answer = "<-c.in\nc.out <- 1"
	const many = "for range 3 {\nc := dial#()\ngo client#(c)\ngo server#(c)\n}"
	const listed = "var all []*conn#\nfor range 3 { all = append(all, dial#()) }\n"
	const asking = "back := make(chan Reply)\nc.in <- Request{back: back}\n<-back"
	const crowd = "c := dial#()\nfor range 3 { go client#(c) }\ngo func() { for { server#(c) } }()"
	verifyScenes(t, "1.23", []scene{
		{name: "a session for each round", verdict: "holds", server: answer, start: many},
		{name: "sessions from a list", verdict: "holds", server: answer, start: listed + "for _, c := range all {\ngo client#(c)\ngo server#(c)\n}"},
		{name: "the same element twice", verdict: "holds", server: answer, start: listed + "for i := range all {\ngo client#(all[i])\ngo server#(all[i])\n}"},
		{name: "two sessions by one function", verdict: "holds", server: answer, start: "run#(dial#())\nrun#(dial#())",
			more: "func run#(c *conn#) {\ngo client#(c)\ngo server#(c)\n}"},
		{name: "a channel in the request", verdict: "holds", server: "r := <-c.in\nr.back <- 1\nclose(r.back)", client: asking, start: crowd},
		{name: "the last request's channel", verdict: "unknown", server: "r := <-c.in\nlast# <- 1\nlast# = r.back", client: asking, start: crowd,
			more: "var last# chan Reply"},
		{name: "another element", verdict: "unknown", server: answer, start: listed + "go client#(all[0])\ngo server#(all[1])"},
		{name: "the last round's channel", verdict: "unknown", server: "<-c.in\nc.previous.out <- 1",
			start: "last := dial#()\nfor range 3 {\nc := &conn#{in: make(chan Request), out: make(chan Reply), previous: last}\ngo client#(c)\ngo server#(c)\nlast = c\n}"},
		{name: "crossed sessions", verdict: "unknown", server: "<-c.in\nc.previous.out <- 1",
			start: "a, b := dial#(), dial#()\na.previous, b.previous = b, a\ngo client#(a)\ngo server#(a)\ngo client#(b)\ngo server#(b)"},
		{name: "a channel that is replaced", verdict: "unknown", server: "<-c.in\nc.out = make(chan Reply, 1)\nc.out <- 1"},
		{name: "one channel for all replies", verdict: "unknown", server: answer,
			start: "out := make(chan Reply)\nfor range 3 {\nc := &conn#{in: make(chan Request), out: out}\ngo client#(c)\ngo server#(c)\n}"},
		{name: "a channel that reflection makes", verdict: "unknown", server: answer,
			start: "c := &conn#{in: make(chan Request)}\nc.out = reflect.MakeChan(reflect.TypeOf(c.out), 0).Interface().(chan Reply)\ngo client#(c)\ngo server#(c)"},
		{name: "a send after its own close", verdict: "fails", server: "<-c.in\nclose(c.out)\nc.out <- 1"},
		{name: "likewise, in many sessions", verdict: "unknown", server: "<-c.in\nclose(c.out)\nc.out <- 1", start: many},
		{name: "a close by the peer", verdict: "unknown", server: answer, client: "c.in <- Request{}\nclose(c.out)\n<-c.out"},
		{name: "a close by other code", verdict: "unknown", server: answer, start: "c := dial#()\ngo client#(c)\ngo server#(c)\nclose(c.out)"},
		{name: "a close by an earlier session", verdict: "unknown", server: "defer close(c.out)\n" + answer,
			start: "c := dial#()\ngo func() { for { server#(c) } }()\nclient#(c)\nclient#(c)"},
		{name: "closes at the end", verdict: "holds", server: "defer close(c.out)\n" + answer, start: "c := dial#()\ngo server#(c)\nclient#(c)\nclose(c.in)"},
		{name: "a second reply from a timer", verdict: "unknown", server: answer + "\ntime.AfterFunc(1, func() { c.out <- 2 })"},
		{name: "a helper that other code calls too", verdict: "unknown", server: "<-c.in\nc.reply()",
			start: "c := dial#()\ngo client#(c)\ngo server#(c)\nc.reply()", more: "func (c *conn#) reply() { c.out <- 1 }"},
	})
}

func TestVerifyFailsOnlyWhatDataCannotRuleOut(t *testing.T) {
	t.Parallel()
	verifyScenes(t, "1.23", []scene{
		{name: "two tests that exclude each other", verdict: "holds", server: "n := (<-c.in).n\nif n > 20 { c.out <- 1 }\nif n <= 20 { c.out <- 2 }"},
		{name: "two that leave a gap", verdict: "fails", server: "n := (<-c.in).n\nif n > 20 { c.out <- 1 }\nif n < 20 { c.out <- 2 }"},
		{name: "two that overlap", verdict: "fails", server: "n := (<-c.in).n\nif n >= 20 { c.out <- 1 }\nif n <= 20 { c.out <- 2 }"},
		{name: "texts that exclude each other", verdict: "holds", server: "s := (<-c.in).text\nif s == `a` { c.out <- 1 }\nif s != `a` { c.out <- 2 }"},
		{name: "a switch with no default", verdict: "fails", server: "switch (<-c.in).text {\ncase `a`: c.out <- 1\ncase `b`: c.out <- 2\n}"},
		{name: "a field that is read twice", verdict: "unknown", server: "r := <-c.in\nif r.n%2 == 0 { c.out <- 1 }\nif r.n%2 != 0 { c.out <- 2 }"},
		{name: "a test that a helper repeats", verdict: "holds|unknown", server: "n := (<-c.in).n\nif big#(n) { c.out <- 1 }\nif n <= 20 { c.out <- 2 }",
			more: "func big#(n int) bool { return n > 20 }"},
		{name: "a flag in a field", verdict: "unknown", server: "n := (<-c.in).n\nc.flag = n > 3\nif c.flag { c.out <- 1 }\nif n <= 3 { c.out <- 2 }"},
		{name: "a flag in a closure", verdict: "unknown",
			server: "n, sent := (<-c.in).n, false\ndefer func() { if !sent { c.out <- 0 } }()\nif n > 3 {\nc.out <- 1\nsent = true\n}"},
		{name: "a flag that is never set", verdict: "unknown", server: "<-c.in\nif off# { return }\nc.out <- 1", more: "var off# bool"},
		{name: "the arguments, twice", verdict: "unknown", server: "<-c.in\nif len(os.Args) > 1 { c.out <- 1 }\nif len(os.Args) < 2 { c.out <- 2 }"},
		{name: "a return in a range over a function", verdict: "unknown",
			server: "<-c.in\nfor n := range three# {\nif n == 2 {\nc.out <- 1\nreturn\n}\n}\nc.out <- 2",
			more:   "func three#(yield func(int) bool) { _ = yield(1) && yield(2) && yield(3) }"},
		{name: "a loop that runs once", verdict: "unknown", server: "<-c.in\nfor range one# { c.out <- 1 }", more: "var one# = []int{1}"},
		{name: "a stop that comes later", verdict: "unknown", server: "select {\ncase <-c.in: c.out <- 1\ncase <-stop#:\n}", more: "var stop# = make(chan bool)"},
		{name: "a deadline", verdict: "fails",
			server: "ctx, stop := context.WithTimeout(context.TODO(), 1)\ndefer stop()\nselect {\ncase <-c.in: c.out <- 1\ncase <-ctx.Done():\n}"},
		{name: "bad input", verdict: "fails", server: "n, err := strconv.Atoi((<-c.in).text)\nif err != nil { return }\nc.out <- Reply(n)"},
		{name: "a helper's error", verdict: "fails", server: "if valid#(<-c.in) != nil { return }\nc.out <- 1",
			more: "func valid#(r Request) error {\nif len(r.text) == 0 { return errors.New(`empty`) }\nreturn nil\n}"},
		{name: "an error that never comes", verdict: "holds", server: "if valid#(<-c.in) != nil { return }\nc.out <- 1",
			more: "func valid#(Request) error { return nil }"},
		{name: "failed I/O", verdict: "fails", server: "<-c.in\nif os.Remove(`x`) != nil { return }\nc.out <- 1"},
		{name: "a fault whichever way data goes", verdict: "fails",
			server: "<-c.in\nfor p := c; p != nil; p = p.previous {\nif p.flag { log.Fatal(1) }\n}\nif c.flag { return }\nc.out <- 1\nc.out <- 2"},
	})
}

const tagged = `package main

import "os"

type Ask struct{}
type Tell struct{}

type box struct{ held any }

func told() any { return Tell{} }

func asker(out, in chan any) {
	out <- Ask{}
	<-in
}

func oracle(in, out chan any, b *box) {
	<-in
	out <- told()
}

func main() {
	asks, tells, b := make(chan any), make(chan any), &box{}
	if len(os.Args) > 1 {
		b.held = Tell{}
	}
	go oracle(asks, tells, b)
	asker(asks, tells)
}
`

func TestVerifyDoubtsWhatAnInterfaceMayHold(t *testing.T) {
	t.Parallel()
	c := castSource(t, asking, tagged, "Asker", "Oracle")
	c.verify(t, 0)
	wantText(t, "the note", c.withEdit(t, "<- told()", "<- b.held").verify(t, statusInconclusive).summary.Notes["Oracle"], "nil")
	stray := c.withEdit(t, "\tasker(asks", "\tgo func() { tells <- 7 }()\n\tasker(asks")
	wantText(t, "the note", stray.verify(t, statusInconclusive).summary.Notes["Asker"], "no role")
}

func TestAStreamThatLacksItsEndFails(t *testing.T) {
	t.Parallel()
	c := castSource(t, stream, strings.Replace(streaming, "emit(out, count)\n\tfmt.Println(<-in)",
		"for _, each := range fmt.Sprint(count) {\nout <- int(each)\n}\nif false { close(out) }\n_ = emit", 1), "Source", "Sink")
	r := c.with("--label", "item=numbers", "--label", "end=close(numbers)", "--label", "total=sums", "--not-message", "total").verify(t, statusFindings)
	if r.summary.Properties["Source"] != "fails" {
		t.Errorf("the verdicts are %v", r.summary.Properties)
	}
}

const postponing = `package main

import (
	"bytes"
	"os"
	"runtime"
	"sync"
	"time"
)

type Ask struct{}
type Tell struct{}

func asker(out chan Ask, in chan Tell) {
	out <- Ask{}
	<-in
}

var queue sync.Map

//go:noinline
func oracle(in chan Ask, out chan Tell) {
	<-in
	switch os.Args[1] {
	case "timer":
		time.AfterFunc(1500*time.Millisecond, func() { out <- Tell{} })
	case "pool":
		queue.Store(1, out)
	}
}

func main() {
	asks, tells := make(chan Ask), make(chan Tell)
	if os.Args[1] == "never" {
		go asker(asks, tells)
		oracle(asks, tells)
		for dump := make([]byte, 1<<16); !bytes.Contains(dump, []byte("[chan receive]")); runtime.Stack(dump, true) {
			time.Sleep(time.Millisecond)
		}
		time.AfterFunc(time.Hour, func() {})
		return
	}
	go oracle(asks, tells)
	go func() {
		time.Sleep(1500 * time.Millisecond)
		if out, ok := queue.Load(1); ok {
			out.(chan Tell) <- Tell{}
		}
	}()
	asker(asks, tells)
}
`

func TestAnEarlyEndIsProvenOnlyOnceNothingCanActForTheRole(t *testing.T) {
	t.Parallel()
	c := castSource(t, asking, postponing, "Asker", "Oracle")
	for how, certainty := range map[string]string{"timer": "suspected", "pool": "suspected", "never": "proven"} {
		if found := c.watch(t, nil, how).violations(); len(found) != 1 || found[0].Certainty != certainty {
			t.Errorf("%s: want one that is %s, but got %+v", how, certainty, found)
		}
	}
}
