package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestOneFaultySessionAmongAThousand(t *testing.T) {
	t.Parallel()
	c := example("twobuyer", "plain").withEdit(t, "\ts.toAlice <- price\n", `	if s.number == 617 {
		s.toBob <- price // here
		s.toAlice <- price
		<-s.refusals
		return
	}
	s.toAlice <- price
`)
	trace := tracePath(t)
	live := c.watch(t, []string{"--record", trace}, "-sessions", "1000")
	for _, r := range []report{live, replay(t, trace).conclude(), replay(t, trace, c.monitored()...).conclude()} {
		r.wantExactly(t, c.claimAt(t, "protocol-violation", "// here"))
		found := r.wantViolation(t, "Seller", "peer", c.line(t, "// here"))
		if found.Got != "sends quote to Bob" || found.Expected[0] != "sends quote(price: int) to Alice" || found.ID != live.violations()[0].ID {
			t.Errorf("the finding is %+v", found)
		}
		r.wantSessions(t, sessions{Completed: 999, Violated: 1})
	}

	// The trace does not decide the protocol.
	swapped := strings.Replace(readFile(t, c.protocol), "to Alice, Bob", "to Bob, Alice", 1)
	c.protocol = writeFile(t, filepath.Join(t.TempDir(), "twobuyer.scr"), swapped)
	replay(t, trace, "--protocol", c.protocol).conclude().wantSessions(t, sessions{Completed: 1, Violated: 999})
}

func TestLostEventsBlameNobody(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"twobuyer", "ring"} {
		c := example(name, "plain")
		for _, odds := range []string{"3", "40", "2000"} {
			args := map[string][]string{"twobuyer": {"-sessions", "300"}}[name]
			r := c.watch(t, []string{"--drop-events", odds}, args...)
			if len(r.violations()) > 0 || name == "twobuyer" && r.summary.Sessions.Unknown == 0 {
				t.Errorf("%s, losing one in %s: %+v in %+v", name, odds, r.findings, r.summary.Sessions)
			}
		}
	}
}

const rally = `global protocol Rally(role Server, role Player) {
	rec Again { Serve() from Server to Player; Back() from Player to Server; Score() from Server to Player; continue Again; }
}`

const rallying = `package main

import (
	"bufio"
	"fmt"
	"os"
	"time"
)

type Serve struct{}
type Back struct{}
type Score struct{}

func server(out chan<- any, in <-chan any, cheat <-chan bool) {
	for {
		out <- Serve{}
		<-in
		time.Sleep(5 * time.Millisecond)
		select {
		case <-cheat:
			out <- Serve{} // here
		default:
			out <- Score{}
		}
	}
}

func player(in <-chan any, out chan<- any) {
	for {
		<-in
		out <- Back{}
		<-in
	}
}

func main() {
	down, up, cheat := make(chan any), make(chan any), make(chan bool)
	go server(down, up, cheat)
	go player(down, up)
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		cheat <- true
	}
}
`

func TestALateAttachResynchronises(t *testing.T) {
	t.Parallel()
	c := castSource(t, rally, rallying, "Server", "Player")
	target := startReady(t, c.binary(t))
	trace := tracePath(t)
	m := attach(t, target, c.monitored("--budget", "unlimited", "--record", trace, "--metrics", "0")...)
	e := m.exporter()
	m.await("some rallies", func() bool { return e.sum("events_total") > 1500 })
	if early := m.report().violations(); len(early) > 0 {
		t.Fatalf("it found %+v", early)
	}
	target.tell("cheat")
	m.awaitProven("protocol-violation")
	if e.sum("protocol_violations_total") != 1 {
		t.Error("the metrics lack the violation")
	}
	m.signal(syscall.SIGINT)
	m.conclude().wantViolation(t, "Server", "label", c.line(t, "// here"))
	replay(t, trace).conclude().wantViolation(t, "Server", "label", c.line(t, "// here"))
}

func TestAProtocolsProbesAreShedAndOutliveNobody(t *testing.T) {
	t.Parallel()
	c := castSource(t, rally, strings.Replace(rallying, "time.Sleep(5 * time.Millisecond)", "_ = time.Second", 1), "Server", "Player")
	target := startReady(t, c.binary(t))
	thrifty := attach(t, target, c.monitored("--duration", "2s")...).conclude()
	thrifty.wantExactly(t)
	if !slices.ContainsFunc(thrifty.tracings, func(state tracing) bool { return slices.Contains(state.Shed, shedding{Operation: "protocol"}) }) {
		t.Errorf("it has traced %+v", thrifty.tracings)
	}
	m := attach(t, target, c.monitored("--budget", "unlimited", "--metrics", "0")...)
	e := m.exporter()
	m.await("some rallies", func() bool { return e.sum("events_total") > 1000 })
	m.signal(syscall.SIGKILL)
	m.finish()
	target.await("the removal of every probe", func() bool { return !isProbed(t, target.pid()) })
	target.input.Close()
	target.wantExit(0)
}

func TestAPeerWithNoFunctionIsBlamedByItsMessage(t *testing.T) {
	t.Parallel()
	c := example("negotiation", "plain").withEdit(t, "out <- Propose{50}", "out <- Confirm{} // here\n\tout <- Propose{50}")
	c.options = []string{"--role", "Seller=main.seller"}
	c.watch(t, nil).wantViolation(t, "Buyer", "label", c.line(t, "// here"))
}

func TestAReceiveOutOfTurnCountsOnceItIsStuck(t *testing.T) {
	t.Parallel()
	c := castSource(t, asking, askingProgram("<-in // here\nout <- Ask{}"), "Asker", "Oracle")
	c.watch(t, nil).wantViolation(t, "Asker", "order", c.line(t, "// here"))
}

func TestAVersion1TraceKeepsItsProtocol(t *testing.T) {
	t.Parallel()
	r := replay(t, "../fixtures/v1/sales.trace").conclude()
	if found := r.violations(); len(found) == 0 || found[0].Got != "sends quote to Alice" || found[0].Site.Function != "main.seller" {
		t.Errorf("it found %+v", r.findings)
	}
	r.wantSessions(t, sessions{Violated: 2})
}
