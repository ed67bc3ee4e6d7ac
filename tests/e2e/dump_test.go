package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const dumping = `package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime/pprof"
	"sync"
	"time"
)

var (
	audits = make(chan int)
	jobs   = make(chan int)
	group  sync.WaitGroup
)

func audit[T any](value T) {
	audits <- 1 // at: audit
}

func work() {
	<-jobs // at: work
}

func await() {
	group.Wait() // at: await
}

func tick() {
	<-time.After(time.Hour) // at: tick
}

func main() {
	group.Add(1)
	for i := 0; i < 3; i++ {
		go audit(i)
	}
	go work()
	go await()
	go tick()
	time.Sleep(500 * time.Millisecond)
	pprof.Lookup("goroutine").WriteTo(os.Stdout, 2)
	fmt.Println("ready")
	if bufio.NewScanner(os.Stdin).Scan() {
		panic("as ordered")
	}
	close(jobs)
}
`

func scanDump(t *testing.T, text string, options ...string) *monitor {
	t.Helper()
	log, json := writeFile(t, filepath.Join(t.TempDir(), "a log é"), text), filepath.Join(t.TempDir(), "findings.jsonl")
	return &monitor{start(t, chanwatch, append([]string{"scan", "--dump", log, "--json", json}, options...)...), json, statusFindings}
}

// waitsIn gives each finding as "kind count mark", sorted.
func waitsIn(t *testing.T, subject *program, r report) string {
	t.Helper()
	var waits []string
	for _, f := range r.findings {
		if f.Certainty != "suspected" || filepath.Base(f.Site.File) != "main.go" {
			t.Fatalf("want only suspicions of main.go, got %+v", f)
		}
		_, mark, _ := strings.Cut(strings.Split(subject.source(t), "\n")[f.Site.Line-1], "// at: ")
		waits = append(waits, fmt.Sprint(f.Kind, " ", f.Count, " ", mark))
	}
	slices.Sort(waits)
	return strings.Join(waits, "; ")
}

const (
	allWaits    = "stall 1 await; stall 1 tick; stall 1 work; stall 3 audit"
	judgedWaits = "partial-deadlock 1 await; partial-deadlock 3 audit; stall 1 tick; stall 1 work"
)

func newDumping(t *testing.T) *program {
	subject := newProgram(t, "a folder", dumping)
	writeFile(t, filepath.Join(subject.dir, "go.mod"), "module sample\n\ngo 1.21\n")
	return subject
}

func TestDumpsOfEveryRelease(t *testing.T) {
	subject := newDumping(t)
	forEachToolchain(t, func(t *testing.T, g toolchain) {
		binary, model := scratchFile(t, "program"), scratchFile(t, "model")
		g.succeed(t, g.path, "-C", subject.dir, "build", "-buildvcs=false", "-trimpath", "-o", binary)
		g.succeed(t, chanwatch, "infer", subject.dir, "--no-check", "-o", model)
		quit, panicked := startReady(t, binary), start(t, "env", "GOTRACEBACK=all", binary)
		quit.signal(syscall.SIGQUIT)
		quit.await("its end", quit.hasEnded)
		panicked.tell("panic")
		panicked.finish()
		for name, text := range map[string]string{"debug=2": quit.stdout(), "SIGQUIT": quit.stderr(), "panic": panicked.stderr()} {
			if got := waitsIn(t, subject, scanDump(t, text).conclude()); got != allWaits {
				t.Errorf("%s gave %s", name, got)
			}
			// A function that is panicking may be anywhere, so main may yet call Add.
			got := waitsIn(t, subject, scanDump(t, text, "--model", model).conclude())
			if got != judgedWaits && (name != "panic" || !strings.HasPrefix(got, "partial-deadlock 3 audit; stall")) {
				t.Errorf("%s with a model gave %s", name, got)
			}
		}
	})
}

func eachLine(text string, change func(number int, line string) string) string {
	var changed strings.Builder
	for number, line := range strings.Split(text, "\n") {
		changed.WriteString(change(number, line) + "\n")
	}
	return changed.String()
}

func quoted(key, value string) string {
	line, _ := json.Marshal(map[string]string{key: value, "time": "2026-01-31T12:00:05Z"})
	return string(line)
}

func TestDumpsAsLogsKeepThem(t *testing.T) {
	subject := newDumping(t)
	dump := startReady(t, subject.binary(t)).stdout()
	const recovered = "http: panic serving: oops\ngoroutine 900 [running]:\nmain.other()\n\t/src/other.go:3 +0x1\n" +
		"created by main.main in goroutine 1\n\t/src/other.go:9 +0x1\n"
	for name, text := range map[string]string{
		"Windows":   "\ufeff" + strings.ReplaceAll(dump, "\n", "\r\n\r\n"),
		"pasted":    strings.ReplaceAll(dump, "\t", "    "),
		"journal":   eachLine(dump, func(n int, line string) string { return fmt.Sprintf("Jan 31 12:00:%02d hôte app[7]: %s", n%60, line) }),
		"syslog":    eachLine(dump, func(_ int, line string) string { return "app: " + strings.ReplaceAll(line, "\t", "#011") }),
		"docker":    eachLine(dump, func(_ int, line string) string { return quoted("log", line+"\n") }),
		"one field": "starting\n" + quoted("stack", dump) + "\n",
		"logfmt":    fmt.Sprintf("level=warn stack=%q user=x\n", dump),
		"interleaved": eachLine(dump, func(n int, line string) string {
			return fmt.Sprintf("%s\n12:00 api.go:%d: served (200 OK) \xff", line, n)
		}),
		"among others": recovered + strings.ReplaceAll(dump, "chan send", "sleep") + dump + recovered,
	} {
		if got := waitsIn(t, subject, scanDump(t, text, "--model", subject.model(t)).conclude()); got != judgedWaits {
			t.Errorf("%s gave %s", name, got)
		}
	}

	old := scanDump(t, strings.ReplaceAll(dump, "[chan send]", "[chan send, 12 minutes, locked to thread]")).conclude()
	if f := old.findings[0]; f.Count != 3 || f.WaitedMS != 12*60_000 {
		t.Errorf("want the largest group first, with its 12 minutes, got %+v", f)
	}
	for defect, text := range map[string]string{
		"is cut short":            dump[:strings.LastIndex(dump, "created by")],
		"lacks the main":          dump[strings.Index(dump, "\n\n"):],
		"lacks the registers":     "SIGQUIT: quit\n" + dump,
		"without GOTRACEBACK=all": recovered,
	} {
		r := scanDump(t, text, "--model", subject.model(t)).conclude()
		wantText(t, "the defects", strings.Join(r.summary.Defects, "\n"), defect)
		if got := waitsIn(t, subject, r); strings.Contains(got, "deadlock") {
			t.Errorf("a dump that %s gave %s", defect, got)
		}
	}
}

func TestBadDumps(t *testing.T) {
	refuses(t, "has no Go traceback", "scan", "--dump", writeFile(t, filepath.Join(t.TempDir(), "log"), "all is well\n"))
	refuses(t, "No such file", "scan", "--dump", filepath.Join(t.TempDir(), "log"))
	refuses(t, "Is a directory", "scan", "--dump", t.TempDir())
	refuses(t, "/dev/zero:1: the line is over", "scan", "--dump", "/dev/zero")
	m := scanDump(t, "goroutine 5 [chan send]:\nmain.\x1b[2Jf()\n\t/src/\x1b[2J.go:3\ncreated by main.main\n\t/src/main.go:9\n")
	if m.conclude(); strings.Contains(m.stdout(), "\x1b") || !strings.Contains(m.stdout(), `\x1b[2J.go:3`) {
		t.Error("want the escape character shown, and not sent")
	}
}
