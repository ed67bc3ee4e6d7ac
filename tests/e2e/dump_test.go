package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand"
	"path/filepath"
	"slices"
	"strconv"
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

func refusesLog(t *testing.T, cause, text string) {
	t.Helper()
	refuses(t, cause, "scan", "--dump", writeFile(t, filepath.Join(t.TempDir(), "log"), text))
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
	t.Parallel()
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

func prefixed(prefix, text string) string {
	return eachLine(text, func(_ int, line string) string { return prefix + line })
}

// interleaved takes that many lines of each text in turn.
func interleaved(run int, texts ...string) string {
	var mixed strings.Builder
	for start, more := 0, true; more; start += run {
		more = false
		for _, text := range texts {
			if lines := strings.SplitAfter(text, "\n"); start < len(lines) {
				mixed.WriteString(strings.Join(lines[start:min(start+run, len(lines))], ""))
				more = true
			}
		}
	}
	return mixed.String()
}

// inPieces gives a record for each piece of a line, as a container runtime does with long ones.
func inPieces(line string, size int, record func(piece string, last bool) string) string {
	var records string
	for ; len(line) > size; line = line[size:] {
		records += record(line[:size], false) + "\n"
	}
	return records + record(line, true)
}

func reversed(text string) string {
	lines := strings.SplitAfter(text, "\n")
	slices.Reverse(lines)
	return strings.Join(lines, "")
}

// asLogs gives the text as loggers keep it.
func asLogs(text string) map[string]string {
	format := func(layout string) string {
		return eachLine(text, func(n int, line string) string { return fmt.Sprintf(layout, n, line) })
	}
	cri := func(piece string, last bool) string {
		return map[bool]string{false: "2026-01-31T12:00:05Z stdout F served\n2026-01-31T12:00:05Z stderr P ", true: "2026-01-31T12:00:06Z stderr F "}[last] + piece
	}
	docker := func(piece string, last bool) string { return quoted("log", piece+map[bool]string{true: "\n"}[last]) }
	return map[string]string{
		"Windows":    "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n\r\n"),
		"pasted":     strings.TrimSpace(strings.ReplaceAll(text, "\t", "    ")),
		"web page":   strings.ReplaceAll(text, "\t", "\u00a0 \u00a0 "),
		"rotated":    strings.Repeat("\x00", 100_000) + text,
		"journal":    format("Jan 31 12:%04d hôte app[7]: %s"),
		"syslog":     prefixed("app: ", strings.ReplaceAll(text, "\t", "#011")),
		"one syslog": "app: " + strings.NewReplacer("\t", "#011", "\n", "#012").Replace(text),
		"coloured":   format("\x1b[36mapp-1  | \x1b[0m%d \x1b[1;31m%s\x1b[m\x1b[K"),
		"touching":   prefixed("[app]", text),
		"ids":        format("request-%d %s"),
		"first line": "2026/01/31 12:00:05 main.go:9: stacks: " + text,
		"zap":        format("%d\tINFO\tapp/log.go:12\t%s\t{\"pid\": 7}"),
		"trailing":   format("%d INFO %s user=x note=\"a b\""),
		"docker":     eachLine(text, func(_ int, line string) string { return quoted("log", line+"\n") }),
		"JSON":       eachLine(text, func(_ int, line string) string { return `{"caller":"app/log.go:12",` + quoted("msg", line)[1:] }),
		"pretty": eachLine(text, func(_ int, line string) string {
			return fmt.Sprintf("{\n  \"textPayload\": %q,\n  \"caller\": \"app/log.go:12\"\n},", line)
		}),
		"CSV": eachLine(text, func(n int, line string) string {
			return fmt.Sprintf(`%d,"%s",info`, n, strings.ReplaceAll(line, `"`, `""`))
		}),
		"one field":  "starting\n" + quoted("stack", text) + "\n",
		"one logfmt": fmt.Sprintf("level=warn stack=%q user=x\n", text),
		"logfmt":     format("ts=%d msg=%q caller=log.go:12"),
		"slog": eachLine(text, func(_ int, line string) string {
			if strings.ContainsAny(line, " \t") {
				line = strconv.Quote(line)
			}
			return "level=INFO msg=" + line + " pod=a"
		}),
		"CRI":            eachLine(text, func(_ int, line string) string { return inPieces(line, 20, cri) }),
		"JSON in CRI":    inPieces(quoted("stack", text), 100, cri),
		"JSON in docker": docker("starting", true) + "\n" + inPieces(quoted("stack", text), 100, docker),
		"amid output":    format("%[2]s\n12:00 api.go:%[1]d: served (200 OK) \xff"),
	}
}

func TestDumpsAsLogsKeepThem(t *testing.T) {
	t.Parallel()
	subject := newDumping(t)
	dump := startReady(t, subject.binary(t)).stdout()
	const recovered = "http: panic serving: oops\ngoroutine 900 [running]:\nmain.other()\n\t/src/other.go:3 +0x1\n" +
		"created by main.main in goroutine 1\n\t/src/other.go:9 +0x1\n"
	stale := strings.ReplaceAll(dump, "chan send", "sleep")
	headings := func(ending string) string { return strings.ReplaceAll(dump, "[chan send]:", "[chan send"+ending) }
	ofPod := func(pod, text string) string {
		return eachLine(text, func(_ int, line string) string { return `{"pod":"` + pod + `",` + quoted("msg", line)[1:] })
	}
	logs := asLogs(dump)
	maps.Copy(logs, map[string]string{
		"among others":   recovered + stale + dump + recovered,
		"after a panic":  recovered + logs["first line"],
		"after a cut":    stale[:len(stale)/2] + "\n" + dump,
		"two pods":       interleaved(1, prefixed("[pod/web-1/app] ", stale), prefixed("[pod/web-2/app] ", dump)),
		"two pids":       interleaved(7, prefixed("Jan 31 host app[7]: ", stale), prefixed("Jan 31 host app[8]: ", dump)),
		"two JSON pods":  interleaved(3, ofPod("a", stale), ofPod("b", dump)),
		"another's tail": interleaved(2, prefixed("web-1 | ", dump), prefixed("web-2 | ", stale[len(stale)/2:])),
		"Go 1.24 bubble": headings(" (synctest), synctest group 1]:"),
		"Go 1.25 bubble": headings(" (durable), synctest bubble 1]:"),
		"Go 1.26 labels": headings(` (leaked) labels:{"msg": "goroutine 7 [b], 9 minutes"}]:`),
		"Go 1.27 labels": headings(`] {msg: "goroutine 7 [b]:"}:`),
	})
	for name, text := range logs {
		t.Run(name, func(t *testing.T) {
			r := scanDump(t, text, "--model", subject.model(t)).conclude()
			if got := waitsIn(t, subject, r); got != judgedWaits || r.findings[0].Site.Function != "main.audit[...]" || r.findings[0].WaitedMS != 0 {
				t.Errorf("got %s, with %+v", got, r.summary.Defects)
			}
		})
	}

	lines := strings.Split(dump, "\n")
	rand.New(rand.NewSource(1)).Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
	stacks := strings.SplitAfter(dump, "\n\n")
	for number, refused := range [][2]string{
		{"newest first", reversed(logs["journal"])},
		{"interleaved", interleaved(1, dump, dump)},
		{"interleaved", interleaved(9, dump, dump)},
		{"interleaved", stacks[0] + strings.Replace(dump, "[chan receive]:", "", 1)},
		{"comes a second time", stacks[0] + stacks[0] + stacks[1] + stacks[1]},
		{"order", strings.Join(lines, "\n")},
		{"cut", eachLine(dump, func(_ int, line string) string { return line[:min(len(line), 40)] })},
		{"unknown format", strings.ReplaceAll(dump, "\n", " <br>\n")},
		{"no goroutine's heading", stacks[1][strings.Index(stacks[1], "\n"):]},
		{"UTF-16", "\xff\xfe" + strings.Join(strings.Split(dump, ""), "\x00") + "\x00"},
		{"gzip", "\x1f\x8b\x08\x00"},
	} {
		t.Run(fmt.Sprint("refusal ", number), func(t *testing.T) { refusesLog(t, refused[0], refused[1]) })
	}

	old := scanDump(t, strings.ReplaceAll(dump, "[chan send]", "[chan send, 12 minutes, locked to thread]")).conclude()
	if f := old.findings[0]; f.Count != 3 || f.WaitedMS != 12*60_000 {
		t.Errorf("want the largest group first, with its 12 minutes, got %+v", f)
	}
	for defect, text := range map[string]string{
		"is cut short":            dump[:strings.LastIndex(dump, "created by")],
		"lost, cut or out of":     strings.Replace(dump, "main.work(", "", 1),
		"lost its heading":        strings.Replace(dump, "[chan receive]:", "", 1),
		"dropped text":            stacks[0] + stacks[1] + "host systemd-journald[1]: Suppressed 9 messages from app.service\n" + stacks[3],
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

// Wherever a log is cut, what is reported is part of the truth.
func TestCutDumps(t *testing.T) {
	t.Parallel()
	subject := newDumping(t)
	dump := startReady(t, subject.binary(t)).stdout()
	for end := strings.LastIndex(dump, "main.await"); end < strings.LastIndex(dump, "main.tick"); end += 3 {
		for _, f := range scanDump(t, dump[:end]).conclude().findings {
			if f.CreatedAt.Line == 0 || !strings.Contains(strings.Split(dumping, "\n")[f.CreatedAt.Line-1], "go ") {
				t.Fatalf("a dump that ends with %q gave %+v", dump[end-20:end], f)
			}
		}
	}
}

func TestProfilesAsLogsKeepThem(t *testing.T) {
	t.Parallel()
	subject := newProgram(t, "profile", strings.Replace(dumping, "os.Stdout, 2", "os.Stdout, 1", 1))
	profile := startReady(t, subject.binary(t)).stdout()
	logs := asLogs(profile)
	logs["plain"] = profile + "threadcreate profile: total 4\n4 @ 0x1\n#\t0x0\tmain.other+0x1\t/src/other.go:3\n"
	logs["two pods"] = interleaved(1, prefixed("[pod/a/app] ", profile), prefixed("[pod/b/app] ", profile))
	for name, text := range logs {
		t.Run(name, func(t *testing.T) {
			r := scanDump(t, text).conclude()
			if got := waitsIn(t, subject, r); got != allWaits {
				t.Errorf("got %s", got)
			}
			wantText(t, "the defects", strings.Join(r.summary.Defects, "\n"), "ids are made up")
		})
	}
	cut := scanDump(t, strings.Join(strings.SplitAfter(profile, "\n\n")[:2], "")).conclude()
	wantText(t, "the defects", strings.Join(cut.summary.Defects, "\n"), "4 of its 7 goroutines")
	refusesLog(t, "newest first", reversed(profile))
	refusesLog(t, "interleaved", interleaved(1, profile, profile))
}

// The linker escapes the dot in pool.v2, and Go names no creator for the goroutine that runs finalizers.
func TestDumpWithFinalizerAndDottedPackage(t *testing.T) {
	t.Parallel()
	subject := newProgram(t, "finalizing", `package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"time"

	pool "sample/pool.v2"
)

func main() {
	started := make(chan bool)
	runtime.SetFinalizer(new([64]byte), func(*[64]byte) {
		close(started)
		time.Sleep(time.Hour)
	})
	runtime.GC()
	<-started
	go pool.Put()
	time.Sleep(300 * time.Millisecond)
	pprof.Lookup("goroutine").WriteTo(os.Stdout, 2)
	fmt.Println("ready")
}
`)
	writeFile(t, filepath.Join(subject.dir, "go.mod"), "module sample\n\ngo 1.21\n")
	writeFile(t, filepath.Join(subject.dir, "pool.v2", "pool.go"), "package pool\n\nvar free = make(chan int)\n\nfunc Put() {\n\tfree <- 1\n}\n")
	forEachToolchain(t, func(t *testing.T, g toolchain) {
		binary, model := scratchFile(t, "program"), scratchFile(t, "model")
		g.succeed(t, g.path, "-C", subject.dir, "build", "-buildvcs=false", "-o", binary)
		g.succeed(t, chanwatch, "infer", subject.dir, "--no-check", "-o", model)
		r := scanDump(t, g.succeed(t, binary).stdout(), "--model", model).conclude()
		if len(r.findings) != 1 || r.findings[0].Kind != "partial-deadlock" || r.findings[0].Site.Function != "sample/pool%2ev2.Put" {
			t.Errorf("want the send in Put with no counterpart, got %+v and %v", r.findings, r.summary.Defects)
		}
	})
}

func TestBadDumps(t *testing.T) {
	t.Parallel()
	refusesLog(t, "has no Go traceback", "all is well\n")
	refuses(t, "No such file", "scan", "--dump", filepath.Join(t.TempDir(), "log"))
	refuses(t, "Is a directory", "scan", "--dump", t.TempDir())
	refuses(t, "/dev/zero:1: the line is over", "scan", "--dump", "/dev/zero")
	m := scanDump(t, "goroutine 5 [chan send]:\nmain.\x1b[2Jf()\n\t/src/\x1b[2J.go:3\ncreated by main.main\n\t/src/main.go:9\n")
	if m.conclude(); strings.Contains(m.stdout(), "\x1b") || !strings.Contains(m.stdout(), `\x1b[2J.go:3`) {
		t.Error("want the escape character shown, and not sent")
	}
}
