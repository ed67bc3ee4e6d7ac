package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func tracePath(t *testing.T) string { return filepath.Join(t.TempDir(), "a trace é") }

// replay needs no probes, so neither does a test that only replays.
func replay(t *testing.T, trace string, options ...string) *monitor {
	t.Helper()
	json := writeFile(t, filepath.Join(t.TempDir(), "findings.jsonl"), "")
	return &monitor{start(t, chanwatch, append([]string{"replay", trace, "--json", json}, options...)...), json, statusFindings}
}

// soFar replays a trace that is still being written, or was cut short.
func soFar(t *testing.T, trace string, options ...string) report {
	t.Helper()
	m := replay(t, trace, options...)
	m.finish()
	m.cleared = true
	return m.report()
}

func sizeOf(path string) int64 {
	if file, err := os.Stat(path); err == nil {
		return file.Size()
	}
	return -1
}

func TestReplayGivesTheLiveReportWithTheBinaryGone(t *testing.T) {
	t.Parallel()
	source := newProgram(t, "depot", depot.source(t))
	binary, model, trace := source.build(t), source.infer(t), tracePath(t)
	live := run(t, "--model", model, "--record", trace, binary)
	live.conclude().wantExactly(t, source.wanted(t)...)
	check(t, os.Remove(binary))
	check(t, os.Remove(model))
	for range 3 {
		again := replay(t, trace)
		again.conclude()
		if readFile(t, again.json) != readFile(t, live.json) {
			t.Fatalf("the replay wrote:\n%s", readFile(t, again.json))
		}
	}
}

func TestALaterModelProvesMoreThanTheLiveRun(t *testing.T) {
	t.Parallel()
	subject := programIn("../cases/reachable_global_channel_reader_gone")
	trace := tracePath(t)
	run(t, "--record", trace, subject.build(t, "-buildmode=pie", "-trimpath", "-ldflags=-s -w")).conclude().wantExactly(t)
	replay(t, trace).conclude().wantExactly(t)
	for _, options := range [][]string{{"--model", subject.model(t)}, {"--src", subject.dir}} {
		r := replay(t, trace, options...).conclude()
		r.wantExactly(t, subject.wanted(t)...)
		r.wantModel(t, "matches")
		if f := r.findings[0]; f.Proof != "no-counterpart" || f.AtExit || f.Site.File != subject.file() {
			t.Errorf("want a proof from before the exit, in this checkout, got %+v", f)
		}
	}

	// The same lines, but now a reader stays.
	other := newProgram(t, "other", subject.edited(t, "\t<-faults\n", "\tfor range faults {}\n"))
	r := replay(t, trace, "--model", other.model(t)).conclude()
	r.wantExactly(t)
	r.wantModel(t, "differs")
}

// No instruction differs between the two: only a pointer in static data.
func TestALaterModelMustHaveTheSameData(t *testing.T) {
	t.Parallel()
	const source = `package main

import "time"

var c = make(chan int)
var steps, spare = []func(){%s}, []func(){idle, drain}

func idle()  {}
func drain() { <-c }

func main() {
	go func() { c <- len(spare) }()
	time.Sleep(1600 * time.Millisecond)
	steps[0]()
}
`
	trace := tracePath(t)
	run(t, "--record", trace, newProgram(t, "drains", fmt.Sprintf(source, "drain")).build(t, "-ldflags=-s")).conclude()
	r := replay(t, trace, "--model", newProgram(t, "idles", fmt.Sprintf(source, "idle")).model(t)).conclude()
	r.wantExactly(t)
	r.wantModel(t, "differs")
}

// The linker keeps one copy of short constants, and puts small variables beside its own tables.
func TestALaterModelMatchesATestBinaryWithSmallData(t *testing.T) {
	t.Parallel()
	subject := newProgram(t, "tested", `package main

var tag, counts = "v1", [4]int{1, 2, 3, 4}
var faults = make(chan int)

func report() {
	faults <- counts[len(tag)] // want: partial-deadlock
}

func main() {}
`)
	writeFile(t, filepath.Join(subject.dir, "main_test.go"), `package main

import (
	"testing"
	"time"
)

func TestReport(t *testing.T) {
	t.Parallel()
	go report()
	time.Sleep(1600 * time.Millisecond)
}
`)
	binary, model, trace := scratchFile(t, "tested.test"), scratchFile(t, "model"), tracePath(t)
	succeed(t, "go", "-C", subject.dir, "test", "-c", "-o", binary)
	succeed(t, chanwatch, "infer", subject.dir, "--no-check", "--exe", binary, "-o", model)
	run(t, "--record", trace, binary).conclude()
	r := replay(t, trace, "--model", model).conclude()
	r.wantModel(t, "matches")
	r.wantExactly(t, subject.wanted(t)...)
}

func TestAScanIsJudgedElsewhere(t *testing.T) {
	t.Parallel()
	target := startReady(t, backlog.binary(t))
	for _, args := range [][]string{{target.pid()}, {"--core", gcore(t, target), "--exe", backlog.binary(t)}} {
		trace := tracePath(t)
		scan(t, append(args, "--record", trace)...).conclude().wantExactly(t, abandoned(t))
		replay(t, trace, "--model", backlog.model(t)).conclude().wantExactly(t, abandoned(t), forgotten(t))
	}
	wantBacklogUnharmed(target)
}

func TestARecordingEndsWithAConsistentLook(t *testing.T) {
	t.Parallel()
	target := startReady(t, gauge.binary(t))
	scanned, attached := tracePath(t), tracePath(t)
	scan(t, target.pid(), "--record", scanned, "--duration", "500ms").conclude().wantExactly(t)
	m := attach(t, target, "--record", attached, "--duration", "1ms")
	m.conclude().wantExactly(t)
	for _, trace := range []string{scanned, attached} {
		replay(t, trace, "--model", gauge.model(t)).conclude().wantExactly(t, gauge.claimAt(t, "partial-deadlock", "at: stuck"))
	}
	target.wantExit(0)
}

func TestAKilledRecorderLeavesWhatItSaw(t *testing.T) {
	t.Parallel()
	target := startReady(t, backlog.binary(t))
	trace := tracePath(t)
	m := attach(t, target, "--record", trace)
	m.awaitProven("partial-deadlock")
	m.await("the proof in the trace", func() bool { return len(soFar(t, trace).claims()) > 0 })
	m.signal(syscall.SIGKILL)
	m.finish()
	again := replay(t, trace, "--model", backlog.model(t))
	again.conclude().wantExactly(t, abandoned(t), forgotten(t))
	wantText(t, "the warning", again.stderr(), "it is cut short", "ends at byte")
	wantBacklogUnharmed(target)
}

func TestAFullDiskEndsOnlyTheRecording(t *testing.T) {
	t.Parallel()
	needProbes(t)
	whole, trace := tracePath(t), tracePath(t)
	run(t, "--record", whole, mill.binary(t)).conclude()
	// A limit on the size of files fails a write as a full disk does.
	limit := fmt.Sprintf("--fsize=%d", sizeOf(whole)+20_000)
	target := startMill(t)
	p := start(t, "prlimit", limit, chanwatch, "attach", target.pid(), "--budget", "unlimited", "--record", trace)
	p.await("the failed write", func() bool { return strings.Contains(p.stderr(), "File too large") })
	target.tell("hang")
	p.await("a later proof", func() bool { return strings.Contains(p.stdout(), "will never wake") })
	p.signal(syscall.SIGINT)
	p.wantExit(statusFindings)
	again := replay(t, trace)
	again.wantExit(statusInconclusive)
	if s := again.report().summary; len(s.Defects) != 1 || !strings.Contains(s.Defects[0], "cut short") {
		t.Errorf("want the cut as the one defect, got %q", s.Defects)
	}
	wantMillUnharmed(target)
}

func TestAStuckReaderBlocksNothing(t *testing.T) {
	t.Parallel()
	pipe := filepath.Join(t.TempDir(), "pipe")
	check(t, syscall.Mkfifo(pipe, 0o600))
	reader, err := os.OpenFile(pipe, os.O_RDWR, 0)
	check(t, err)
	defer reader.Close()
	m := run(t, "--record", pipe, puppet.binary(t))
	m.tell("hang")
	m.awaitProven("partial-deadlock")
	m.conclude()
	wantText(t, "the error", m.stderr(), "nothing reads it")
}

func TestNoFileIsOverwritten(t *testing.T) {
	t.Parallel()
	needProbes(t)
	target := startReady(t, puppet.binary(t))
	precious, fresh := writeFile(t, tracePath(t), "precious"), tracePath(t)
	refuses(t, "exists", "run", "--record", precious, puppet.binary(t))
	refuses(t, "exists", "attach", target.pid(), "--record", precious, "--record-last", "1MiB")
	refuses(t, "exists", "scan", target.pid(), "--record", precious)
	refuses(t, "No such file", "scan", target.pid(), "--record", filepath.Join(fresh, "below"))
	refuses(t, "would overwrite", "scan", target.pid(), "--record", fresh, "--json", fresh)
	for _, option := range []string{"--json", "--html", "--pprof", "--perfetto"} {
		refuses(t, "would overwrite .* the trace", "replay", precious, option, precious)
	}
	refuses(t, "would overwrite .* the dump", "scan", "--dump", precious, "--html", precious)
	if readFile(t, precious) != "precious" || sizeOf(fresh) >= 0 {
		t.Error("a refused command changed a file")
	}
	wantUnharmed(target)
}

const secretive = `package main

import (
	"context"
	"os"
	"runtime/pprof"
	"strings"
	"time"
)

var (
	stamp  string
	key    = []byte("secret-in-a-global")
	outbox = make(chan string, 8)
	never  = make(chan int)
)

func main() {
	built := strings.ToLower(os.Args[1])
	for _, message := range []string{"secret-in-a-literal", stamp, string(key), built} {
		outbox <- message
	}
	pprof.Do(context.Background(), pprof.Labels("user", built), func(context.Context) {
		go func() { <-never }() // want: partial-deadlock
	})
	time.Sleep(300 * time.Millisecond)
}
`

func TestATraceHoldsNoneOfTheProgramsData(t *testing.T) {
	t.Parallel()
	needTool(t, "zstd")
	subject := newProgram(t, "secretive", secretive)
	writeFile(t, filepath.Join(subject.dir, "go.mod"), "module sample\n\ngo 1.21\n")
	forEachToolchain(t, func(t *testing.T, g toolchain) {
		model := scratchFile(t, "model")
		g.succeed(t, chanwatch, "infer", subject.dir, "--no-check", "-o", model)
		for _, mode := range []string{"exe", "pie"} {
			binary, trace := scratchFile(t, "program"), tracePath(t)
			g.succeed(t, g.path, "-C", subject.dir, "build", "-buildvcs=false", "-buildmode="+mode,
				"-ldflags=-s -w -X main.stamp=secret-in-a-stamp", "-o", binary)
			run(t, "--record", trace, binary, "SECRET-IN-THE-HEAP").conclude()
			content, err := exec.Command("zstd", "-dc", trace).Output()
			check(t, err)
			if at := bytes.Index(content, []byte("secret-in")); at >= 0 || !bytes.Contains(content, []byte("main.main")) {
				t.Errorf("%s: want symbols and no secret, got %q", mode, content[max(at, 0):][:20])
			}
			replay(t, trace, "--model", model).conclude().wantExactly(t, subject.wanted(t)...)
		}
	})
}

func TestRecordedFlagsDoNotReachACompilerUnasked(t *testing.T) {
	t.Parallel()
	written, trace := filepath.Join(t.TempDir(), "profile"), tracePath(t)
	run(t, "--record", trace, puppet.build(t, "-gcflags=-l -cpuprofile="+written)).conclude()
	os.Remove(written)
	wantRefusal(start(t, chanwatch, "replay", trace, "--src", puppet.dir), "built with -cpuprofile=")
	if sizeOf(written) >= 0 {
		t.Error("the flag took effect")
	}
}
