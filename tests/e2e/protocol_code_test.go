package e2e

import (
	"strings"
	"testing"
)

func TestProtocolExamplesConformInSourceAndLive(t *testing.T) {
	t.Parallel()
	for name := range exampleRoles {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			example(name, "typed").wantClean(t, 1)
			switch plain := example(name, "plain"); name {
			case "twobuyer":
				plain.wantClean(t, 2)
			case "login":
				plain.wantClean(t, 1, "--model", plain.model(t))
				plain.watch(t, []string{"--model", plain.model(t)}, "closed").wantSessions(t, sessions{Completed: 1})
			default:
				plain.wantClean(t, 1)
			}
		})
	}
}

func TestPlantedFaultsAreCaughtInSourceAndLive(t *testing.T) {
	t.Parallel()
	one := []string{"-sessions", "1"}
	for name, each := range map[string]struct {
		example, old, replacement, role, fault string
		args                                   []string
	}{
		"quotes swapped": {"twobuyer", "s.toAlice <- price\n\ts.toBob <- price",
			"s.toBob <- price // here\n\ts.toAlice <- price", "Seller", "peer", one},
		"receives swapped": {"twobuyer", "price := <-s.toBob\n\tshare := <-s.shares",
			"share := <-s.shares // here\n\tprice := <-s.toBob", "Bob", "order", one},
		"a branch that is not handled": {"twobuyer", "select {\n\tcase <-s.orders:\n\t\ts.dates <- Delivery{time.Now()}\n\tcase <-s.refusals:\n\t}",
			"<-s.orders // here\n\ts.dates <- Delivery{time.Now()}", "Seller", "label", nil},
		"a wrong label":       {"negotiation", "out <- Confirm{}", "out <- Reject{} // here", "Buyer", "label", nil},
		"an early end":        {"login", `verdict <- secret == "open sesame"`, "_ = secret\n\t\treturn // here", "Authority", "early-end", nil},
		"a wrong channel":     {"login", `password <- "open sesame"`, "verdict <- true // here", "Client", "label", nil},
		"a stop that is lost": {"ring", "out <- message\n\t\t\treturn", "return // here", "Second", "early-end", nil},
		"a foreign type":      {"ring", "out <- Token{message.Hops + 1}", "out <- Token{message.Hops}\n\t\t\tout <- 7 // here", "Third", "order", nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			faulty := example(each.example, "plain").withEdit(t, each.old, each.replacement)
			line := faulty.line(t, "// here")
			// Only a function that is not inlined has a return to blame.
			faulty.built = faulty.build(t, "-gcflags=-l")
			var names []string
			if each.example == "login" {
				names = []string{"--model", faulty.infer(t, "--exe", faulty.built, "--no-check")}
			}

			faulty.verify(t, statusFindings).wantViolation(t, each.role, each.fault, line)
			faulty.watch(t, names, each.args...).wantViolation(t, each.role, each.fault, line)
		})
	}
}

func TestAnInlinedRoleEndsAtItsLastCall(t *testing.T) {
	t.Parallel()
	c := example("ring", "plain").withEdit(t, "out <- message\n\t\t\treturn", "return")
	c.watch(t, nil).wantViolation(t, "Second", "early-end", c.line(t, "message := <-in"))
}

const stream = `global protocol Stream(role Source, role Sink) {
	rec More {
		choice at Source { item(int) from Source to Sink; continue More; }
		or { end() from Source to Sink; total(int) from Sink to Source; }
	}
}`

const streaming = `package main

import (
	"context"
	"fmt"
	"time"
)

func source(out chan<- int, in <-chan int, count int) {
	emit(out, count)
	fmt.Println(<-in)
}

func emit(out chan<- int, left int) {
	if left == 0 {
		close(out)
		return
	}
	out <- left
	emit(out, left-1)
}

func sink(in <-chan int, out chan<- int, log chan<- string) {
	sum := 0
	defer func() { out <- sum }()
	ctx, stop := context.WithTimeout(context.Background(), time.Millisecond)
	defer stop()
	<-ctx.Done()
	for number := range in {
		sum += number
		select {
		case log <- "got one":
		default:
		}
	}
}

func main() {
	numbers, sums := make(chan int, 2), make(chan int)
	total := make(chan string, 1)
	go sink(numbers, sums, total)
	source(numbers, sums, 40)
	time.Sleep(200 * time.Millisecond)
}
`

func TestLabelsCanBeMapped(t *testing.T) {
	t.Parallel()
	unmapped := castSource(t, stream, streaming, "Source", "Sink")
	unmapped.verify(t, statusFindings)
	mapped := unmapped.with("--label", "item=numbers", "--label", "end=close(numbers)", "--label", "total=sums", "--not-message", "total")
	mapped.verify(t, 0).wantExactly(t)
	for _, options := range [][]string{{"--model", mapped.model(t)}, nil} {
		r := mapped.watch(t, options)
		r.wantExactly(t)
		// Without names, nothing can be told, and nobody is blamed.
		if counts := r.summary.Sessions; (counts.Unknown == 0) != (options != nil) || counts.Completed+counts.Running+counts.Unknown != 1 {
			t.Errorf("with %v, the sessions are %+v", options, counts)
		}
	}
}

const relaying = `package main

type Hop int

func origin(out chan<- Hop, in <-chan Hop) { out <- 0; <-in }

func relay(in <-chan Hop, out chan<- Hop) { out <- <-in + 1 }

func main() {
	a, b, c := make(chan Hop), make(chan Hop), make(chan Hop)
	done := make(chan bool)
	go func() {
		for range 3 {
			relay(a, b)
		}
		done <- true
	}()
	go func() {
		for range 3 {
			relay(b, c)
		}
		done <- true
	}()
	for range 3 {
		origin(a, c)
	}
	<-done
	<-done
}
`

// These functions are small enough to be inlined, in loops, and the sessions follow each other on the same channels.
func TestOneFunctionPlaysTwoRolesAgainAndAgain(t *testing.T) {
	t.Parallel()
	c := castSource(t, "global protocol P(role Origin, role B, role C) { hop() from Origin to B; hop() from B to C; hop() from C to Origin; }",
		relaying, "Origin", "B=main.relay", "C=main.relay")
	c.wantClean(t, 3)
	c.built = c.build(t, "-gcflags=all=-N -l", "-buildmode=pie", "-ldflags=-s -w")
	c.watch(t, nil).wantSessions(t, sessions{Completed: 3})
}

const asking = "global protocol P(role Asker, role Oracle) { Ask() from Asker to Oracle; Tell() from Oracle to Asker; }"

func askingProgram(asker string) string {
	return `package main

import (
	"os"
	"time"
)

type Ask struct{}
type Tell struct{}

func asker(out chan Ask, in chan Tell) {
` + asker + `
}

func oracle(in chan Ask, out chan Tell) {
	<-in
	out <- Tell{}
}

func main() {
	asks, tells := make(chan Ask, 2), make(chan Tell, 2)
	go oracle(asks, tells)
	asker(asks, tells)
	time.Sleep(time.Duration(len(os.Args)) * 100 * time.Millisecond)
}
`
}

func TestWhatCannotBeFollowedIsUnknown(t *testing.T) {
	t.Parallel()
	c := castSource(t, asking, askingProgram("go func() { out <- Ask{} }()\n<-in"), "Asker", "Oracle")
	offline := c.verify(t, statusInconclusive)
	wantText(t, "the note", offline.summary.Notes["Asker"], "main.go:12", "goroutine")
	live := c.watch(t, nil)
	if len(live.violations()) > 0 || live.summary.Sessions.Unknown != 1 {
		t.Errorf("it found %+v in %+v", live.findings, live.summary.Sessions)
	}
}

func TestVerifyFollowsFlagsCountsAndTimeouts(t *testing.T) {
	t.Parallel()
	for body, fault := range map[string]string{
		"eager := len(os.Args) > 1\nif eager { out <- Ask{} }\nif !eager { out <- Ask{} }\n<-in": "",
		"for i := 0; i < 2; i++ { if i == 0 { out <- Ask{} } else { <-in } }":                    "",
		"out <- Ask{}\nif len(os.Args) > 5 { os.Exit(1) }\n<-in":                                 "",
		"for range len(os.Args) + 1 { out <- Ask{} } // here\n<-in":                              "order",
		"out <- Ask{}\nselect {\ncase <-in:\ncase <-time.After(time.Second):\nreturn // here\n}": "early-end",
		"out <- Ask{}\n<-in\n<-in // here":                                                       "order",
	} {
		t.Run(body, func(t *testing.T) {
			t.Parallel()
			c := castSource(t, asking, askingProgram(body), "Asker", "Oracle")
			if fault == "" {
				c.verify(t, 0)
			} else if r := c.verify(t, statusFindings); r.findingOnLine(t, c.line(t, "// here")).Fault != fault {
				t.Errorf("it found %+v", r.findings)
			}
		})
	}
}

func TestVerifySeesThatTwoSendersRaceForOneInbox(t *testing.T) {
	t.Parallel()
	const source = `package main

type First struct{}
type Second struct{}
type Go struct{}

func a(inbox, toB chan any) {
	inbox <- First{}
	toB <- Go{}
}

func b(inbox, in chan any) {
	<-in
	inbox <- Second{}
}

func c(inbox chan any) {
	_ = (<-inbox).(First) // here
	_ = (<-inbox).(Second)
}

func main() {
	inbox, toB := make(chan any), make(chan any)
	go a(inbox, toB)
	go b(inbox, toB)
	c(inbox)
}
`
	const ordered = "global protocol P(role A, role B, role C) { First() from A to C; Go() from A to B; Second() from B to C; }"
	castSource(t, ordered, source, "A", "B", "C").verify(t, 0)
	racing := castSource(t, "global protocol P(role A, role B, role C) { Go() from A to B; First() from A to C; Second() from B to C; }",
		strings.Replace(source, "inbox <- First{}\n\ttoB <- Go{}", "toB <- Go{}\n\tinbox <- First{}", 1), "A", "B", "C")
	found := racing.verify(t, statusFindings).wantViolation(t, "C", "order", racing.line(t, "// here"))
	wantText(t, "the message", found.Message, "Second from B too early")
}

func TestBadCastingsAreRefused(t *testing.T) {
	t.Parallel()
	good := example("twobuyer", "plain")
	verify := []string{"protocol", "verify", good.protocol, "--src", good.dir}
	refuses(t, "needs the source", "protocol", "verify", good.protocol, "--role", "Bob=main.bob")
	refuses(t, "no function is given", verify...)
	refuses(t, "no role Carol", append(verify, "--role", "Carol=main.bob")...)
	refuses(t, "each side of =", append(verify, "--role", "Bob")...)
	refuses(t, "never calls a function main.carol", append(verify, "--role", "Bob=main.carol")...)
	refuses(t, "no label bye", append(verify, "--role", "Bob=main.bob", "--label", "bye=Quit")...)
	refuses(t, "no channel or type of message Nope", append(verify, "--role", "Bob=main.bob", "--label", "buy=Nope")...)
	refuses(t, "must tell apart", append(verify, "--role", "Bob=main.bob", "--label", "buy=bool", "--label", "quit=bool")...)
	refuses(t, "requires --protocol", "replay", "trace", "--role", "Bob=main.bob")

	absent := run(t, "--protocol", good.protocol, "--role", "Bob=main.carol", "--", good.binary(t))
	absent.wantExit(statusRunFailed)
	wantText(t, "the error", absent.stderr(), "has no function main.carol")
	if absent.stdout() != "" {
		t.Error("the program has run")
	}
	trace := tracePath(t)
	run(t, "--record", trace, "--", good.binary(t)).conclude()
	refuses(t, "recorded without a protocol", append([]string{"replay", trace}, good.monitored()...)...)
}
