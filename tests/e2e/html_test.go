package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var (
	thermostat = programIn("../cases/leak_mutex_channel_cycle")
	dock       = programIn("../cases/unsafe_close_under_blocked_sender")
)

const (
	thermostatSend = "t.changed <- degrees"
	selectedRow    = `.row[aria-selected="true"]`
)

func pageFile(t *testing.T) string { return filepath.Join(t.TempDir(), "report.html") }

// where is how the page names the line that holds the text.
func (p *program) where(t *testing.T, text string) string {
	t.Helper()
	return fmt.Sprintf("main.go:%d", p.line(t, text))
}

// choose selects the one finding that the filter leaves.
func (b *browser) choose(filter string) {
	b.t.Helper()
	b.fill("filter", filter)
	b.wantCount(".row", 1)
	b.wantCount(selectedRow, 1)
}

func (b *browser) expand(details string) {
	b.t.Helper()
	b.click(details + " summary")
	b.awaitTrue(fmt.Sprintf("document.querySelector(%q).children.length > 1", details))
}

func (b *browser) wantAddress(wanted string) {
	b.t.Helper()
	if got := evaluate[string](b, "location.hash"); got != wanted {
		b.t.Errorf("the address ends in %q, want %q", got, wanted)
	}
}

// wantLegible checks that no text of a diagram overlaps another, or lies outside the diagram.
func (b *browser) wantLegible() {
	b.t.Helper()
	if b.count("svg text") == 0 {
		b.t.Error("there is no diagram")
	}
	for _, flaw := range evaluate[[]string](b, `[...document.querySelectorAll("svg")].flatMap(svg => {
		const frame = svg.getBoundingClientRect();
		const texts = [...svg.querySelectorAll("text")].filter(text => text.textContent)
			.map(text => [text.textContent, text.getBoundingClientRect()]);
		const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 &&
			Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2;
		return texts.flatMap(([words, box], index) => [
			...(box.left < frame.left - 1 || box.right > frame.right + 1 ? [words + " is cut off"] : []),
			...texts.slice(0, index).filter(([, other]) => overlap(box, other))
				.map(([other]) => words + " overlaps " + other),
		]);
	})`) {
		b.t.Error(flaw)
	}
}

// wantThermostatPage checks the page of a run with a model, whether it was watched or replayed.
func wantThermostatPage(t *testing.T, file, command string) {
	t.Helper()
	b := openPage(t, file)
	b.wantText(".masthead code", command)
	b.wantText(".verdict.proven", "2 goroutines will never wake")
	b.wantCount(".row.proven", 2)
	send, lock := thermostat.where(t, thermostatSend), thermostat.where(t, "t.mu.Lock() // want")

	b.choose("from t.changed")
	b.wantText(".heading", "proven", "cycle of 2", "no-counterpart")
	b.wantText(".site .marked", thermostatSend)
	b.wantText(".related .marked", "make(chan int)")
	b.wantText(".creator .marked", "go t.set(21)")
	b.wantText(".stack .standard", "runtime.gopark")
	b.wantText(".wait-for .waiter", send, lock)
	b.wantText(".wait-for .object", "channel", "lock", "made at "+thermostat.where(t, "make(chan int)"))
	b.wantCount(".wait-for .edge.cycle", 4)
	b.wantText(".sequence .step", "makes a channel", "starts goroutine")
	b.wantText(".sequence .step.final", send)
	b.wantText(".sequence .lane.object", "channel")
	b.wantCount(".automata", 0)
	b.expand(".automaton")
	b.wantCount(".automata .state.stuck", 1)
	b.wantText(".automata .awaited", "send", fmt.Sprintf(":%d", thermostat.line(t, thermostatSend)))
	b.wantLegible()

	// The graph leads to the other finding, which the filter was hiding.
	b.click(".wait-for a")
	b.wantText(selectedRow, lock)
	b.wantText(".site .place", lock)
	b.wantText(".sequence .lane.object", "lock")
	b.expand(".automaton")
	b.wantText(".automata figcaption", "current", "control")
	b.wantCount(".automata .state.calling", 1)
	b.wantLegible()

	b.click(".prediction a")
	b.wantText(".heading", "possible", "Not proven")
	b.wantText(".sequence", "Counterexample", "locks t.mu")
	b.wantText(".prediction", "Live verdict", "proven")

	b.click(`nav a[href="#verdicts"]`)
	b.wantText(".properties tbody tr", "livenessfailsfails 2 proven findings", "channel-safetyholdsno failure seen")
	b.wantText(".predictions tbody tr", send, lock)
	b.wantCount(".predictions .badge.proven", 2)
}

func TestPagesOfARunAndItsReplay(t *testing.T) {
	t.Parallel()
	needTool(t, "chromium")
	watched, replayed, trace := pageFile(t), pageFile(t), filepath.Join(t.TempDir(), "trace")
	model := thermostat.model(t)
	run(t, "--model", model, "--html", watched, "--record", trace, "--", thermostat.binary(t)).conclude()
	t.Run("run", func(t *testing.T) { wantThermostatPage(t, watched, "run") })
	t.Run("replay", func(t *testing.T) {
		start(t, chanwatch, "replay", trace, "--html", replayed).wantExit(statusFindings)
		wantThermostatPage(t, replayed, "replay")
	})
}

func TestPageOfAFault(t *testing.T) {
	t.Parallel()
	needTool(t, "chromium")
	file := pageFile(t)
	run(t, "--html", file, "--", dock.binary(t)).conclude()
	b := openPage(t, file)
	b.wantText(".verdict.proven", "1 channel operation panicked")
	b.wantText(".wait-for .closer", "goroutine 1", dock.where(t, "close(d.boxes)"))
	b.wantText(".sequence .step", "closes")
	b.wantText(".sequence .step.final", "panics")
	b.expand(".automaton")
	b.wantText(".automata", "--src or --model")
	b.wantLegible()
}

func TestPageOfAnAttach(t *testing.T) {
	t.Parallel()
	needTool(t, "chromium")
	file, target := pageFile(t), startReady(t, backlog.binary(t))
	m := attach(t, target, "--model", backlog.model(t), "--stall", "100ms", "--html", file)
	for _, mark := range []string{"at: abandoned", "at: forgotten", "at: idle"} {
		line := backlog.line(t, mark)
		m.awaitFinding("a finding "+mark, func(f finding) bool {
			return f.Site.Line == line && f.counts() == (mark != "at: idle")
		})
	}
	wantBacklogUnharmed(target)
	m.conclude()

	b := openPage(t, file)
	b.wantText(".verdict.proven", "4 goroutines will never wake", "suspected")
	b.wantText(selectedRow, "main.upload", "3 goroutines", "3.0 MiB")
	b.wantText(".labels", "tenant=acme", `route=/up\x1bload`)
	b.choose("partial-deadlock main.audit")
	b.wantText(".wait-for .absent", "nobody")
	b.expand(".automaton")
	b.wantCount(".automata .state.stuck", 1)

	b.fill("filter", "")
	b.fill("certainty", "suspected")
	b.wantCount(".row.proven", 0)
	b.choose("main.work")
	b.wantText(".heading", "suspected", "Not proven")
	b.wantText(".wait-for .absent", "not known")
	b.wantLegible()
}

func TestPageOfAScan(t *testing.T) {
	t.Parallel()
	needTool(t, "chromium")
	file := pageFile(t)
	found := scan(t, startReady(t, backlog.binary(t)).pid(), "--html", file).conclude().findings[0]
	b := openPage(t, file)
	b.wantText(".verdict.proven", "3 goroutines will never wake")
	b.wantText(".heading", found.ID, "unreachable")
	b.wantText(".site .marked", "replies <- body")
	b.wantText(".ids", strings.Trim(fmt.Sprint(found.Goroutines), "[]"))
	b.wantText(".sequence", "A scan sees no events")
	b.click(`nav a[href="#waiting"]`)
	b.wantText(".unproven tbody tr", "5", "chan receive", backlog.where(t, "at: idle"), "no model")
	b.click(`nav a[href="#verdicts"]`)
	b.wantText(".properties", "channel-safetynot checkednot watched", "--src or --model")
}

func TestPageIsGreenOnlyAfterAVerdict(t *testing.T) {
	t.Parallel()
	needTool(t, "chromium")
	t.Run("healthy", func(t *testing.T) {
		file := pageFile(t)
		scan(t, startReady(t, puppet.binary(t)).pid(), "--html", file).conclude()
		b := openPage(t, file)
		b.wantText(".verdict.good", "No findings")
		b.wantCount(".row", 0)
	})
	t.Run("inconclusive", func(t *testing.T) {
		file, tracer := pageFile(t), run(t, "--", backlog.binary(t))
		tracer.awaitLine("ready")
		scan(t, tracer.child(), "--html", file).wantExit(statusInconclusive)
		b := openPage(t, file)
		b.wantText(".verdict", "Inconclusive")
		b.wantText(".warnings", "already traced")
		b.wantCount(".good", 0)
	})
}

func TestPageOfACheck(t *testing.T) {
	t.Parallel()
	needTool(t, "chromium")
	file, pumps := pageFile(t), programIn("../cases/reachable_global_channel_reader_gone")
	checkInput(t, pumps.dir, "--html", file).wantExit(statusFindings)
	b := openPage(t, file)
	b.wantText(".verdict.possible", "1 possible finding")
	b.wantCount(".proven", 0)
	b.wantText(".site .marked", "faults <-")
	b.wantText(".sequence", "Counterexample", "sends on faults", "receives from faults")
	b.wantText(".sequence .step.final", pumps.where(t, "faults <-"))
	b.wantCount(".sequence .stroke:not(.dashed)", 1) // The two steps of the rendezvous share an arrow.
	b.expand(".automaton")
	b.wantCount(".automata .state.stuck", 1)
	b.wantLegible()
	b.click(`nav a[href="#verdicts"]`)
	b.wantText(".properties tbody tr", "livenessfails", "channel-safetyholds")
	b.wantText(".coverage", "1 failed")
}

func TestPageKeepsTheTargetsTextAsText(t *testing.T) {
	t.Parallel()
	needTool(t, "chromium")
	const (
		markup = `</script><img src=x onerror=alert(1)><!--<script>@DATA@@SCRIPT@@STYLE@`
		folder = `<img src=x onerror=alert(2)>&amp;`
	)
	hostile := newProgram(t, folder, `package main

import (
	"context"
	"fmt"
	"os"
	"runtime/pprof"
)

func leak(context.Context) {
	go func() {
		make(chan string) <- "`+markup+`" // `+markup+"\u202egnp.exe\x1b[2J"+`
		// `+strings.Repeat("long ", 20_000)+`
	}()
	go func() {
//line __proto__:1
		<-make(chan int)
	}()
}

//line main.go:21
func main() {
	pprof.Do(context.Background(), pprof.Labels("__proto__", "`+markup+`", "constructor", "\u202e\x00\xff"), leak)
	fmt.Println("ready")
	os.Stdin.Read(make([]byte, 1))
}
`)
	file := pageFile(t)
	m := run(t, "--model", hostile.model(t), "--html", file, "--", hostile.binary(t))
	for _, operation := range []string{"send", "receive"} {
		m.awaitFinding("a stuck "+operation, func(f finding) bool {
			return f.Kind == "partial-deadlock" && f.Certainty == "proven" && f.Operation == operation
		})
	}
	m.conclude()

	b := openPage(t, file)
	wantInert := func() {
		t.Helper()
		b.wantCount("img", 0)
		b.wantCount("script", 2)
		if text := b.texts("header, main"); strings.ContainsAny(strings.Join(text, ""), "\u202e\x1b\x00") {
			t.Error("a control character is on the page")
		}
		if evaluate[bool](b, `document.documentElement.scrollWidth > innerWidth`) {
			t.Error("long text has widened the page")
		}
	}
	b.wantText(".masthead", folder)
	b.choose("leak.func1")
	b.wantText(".site .place", folder)
	b.wantText(".site .marked", "// "+markup+`\u202egnp.exe\x1b[2J`)
	b.wantText(".labels", "__proto__="+markup, `constructor=\u202e\x00`)
	b.wantLegible()
	wantInert()
	b.choose("partial-deadlock leak.func2")
	b.wantText(".site .place", "__proto__:1")
	wantInert()
	b.click(`nav a[href="#verdicts"]`)
	b.wantText(".predictions", folder)
	wantInert()
}

func TestPageUnfoldsLongRunsAndLargeAutomata(t *testing.T) {
	t.Parallel()
	needTool(t, "chromium")
	const rounds = 15
	relay := newProgram(t, "relay", "package main\n\nfunc main() {\n\tbaton := make(chan int)\n"+
		strings.Repeat("\tgo func() { baton <- 1 }()\n\t<-baton\n", rounds)+"\t<-baton\n}\n")
	file := pageFile(t)
	checkInput(t, relay.dir, "--html", file).wantExit(statusFindings)
	b := openPage(t, file)
	b.wantCount(".sequence .step", 24)
	b.click(".sequence button")
	b.wantCount(".sequence .step", 3*rounds+2)
	b.wantText(".sequence .lane.absent", "9 others")
	b.expand(".automaton")
	b.wantCount(".automata .state.stuck", 1)
	b.wantCount(".automata .edge", 12)
	b.click(".automata button")
	b.wantCount(".automata .state", 2*rounds+3)
	b.wantCount(".automata .state.stuck", 1)
	b.wantLegible()
}

// crowd is a program with 100 goroutines stuck at each of many sites. One has 500 more, and one pins the most memory.
func crowd(t *testing.T, sites, largest, heaviest int) *program {
	var source, starts strings.Builder
	source.WriteString(`package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
)

var started sync.WaitGroup

func begin(bytes int) []byte {
	started.Done()
	return make([]byte, bytes)
}

func main() {
	debug.SetGCPercent(-1)
	// With one thread, a goroutine that has started also blocks before main goes on.
	runtime.GOMAXPROCS(1)
	start()
	started.Wait()
	runtime.Gosched()
	fmt.Println("ready")
	os.Stdin.Read(make([]byte, 1))
}
`)
	for site := range sites {
		count, bytes := 100, 0
		switch site {
		case largest:
			count = 600
		case heaviest:
			bytes = 100 << 10
		}
		fmt.Fprintf(&source, "\nfunc site%04d() {\n\tmake(chan []byte) <- begin(%d)\n}\n", site, bytes)
		fmt.Fprintf(&starts, "\tstarted.Add(%d)\n\tfor range %[1]d {\n\t\tgo site%04d()\n\t}\n", count, site)
	}
	return newProgram(t, "crowd", source.String()+"\nfunc start() {\n"+starts.String()+"}\n")
}

func TestPageOfAThousandFindings(t *testing.T) {
	t.Parallel()
	needTool(t, "chromium")
	file, target := pageFile(t), startReady(t, crowd(t, 1000, 300, 700).binary(t))
	scan(t, target.pid(), "--max-pause", "10s", "--html", file).wantExit(statusFindings)
	target.wantExit(0)

	b := openPage(t, file)
	wantBounded := func() {
		t.Helper()
		if elements := b.count("*"); elements > 1000 {
			t.Errorf("the document has %d elements", elements)
		}
	}
	b.wantText(".verdict", "100,500 goroutines will never wake", "1,000 proven findings")
	wantBounded()

	b.press("End")
	b.wantAddress("#findings/1000")
	b.wantText(".id", "#1000")
	last := b.texts(selectedRow + " strong")
	b.wantText(".site .place", last...)
	wantBounded()
	b.reload()
	if again := b.texts(selectedRow + " strong"); len(last) != 1 || !slices.Equal(again, last) {
		t.Errorf("%q was selected before the reload, and %q after it", last, again)
	}
	b.press("ArrowUp")
	b.wantAddress("#findings/999")
	b.click("#row-997")
	b.wantText(".id", "#997")

	b.fill("order", "pinned")
	b.wantText(selectedRow, "site0700")
	b.fill("order", "count")
	b.wantText(selectedRow, "site0300", "600 goroutines")
	b.click(".goroutines .pager button:last-child")
	b.wantText(".goroutines .pager", "501–600 of 600")

	b.fill("filter", "site09")
	b.wantText(".tally", "100 of 1,000 findings")
	b.choose("SITE0999 send")
	b.wantText(".site .place", "main.site0999")
	b.fill("filter", "no such thing")
	b.wantText(".detail", "No finding matches")
	b.wantCount(".row", 0)
}
