package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A function's own fragment, or that of a type's field mu, with the verdict and part of the reason.
var verdictMark = regexp.MustCompile(`(?m)^(func|type) (\w+).* // (holds|fails|unknown):? ?(.*)$`)

func TestCheckGivesEachFragmentItsVerdict(t *testing.T) {
	t.Parallel()
	for _, topic := range []string{"counts", "locks", "order", "panics"} {
		t.Run(topic, func(t *testing.T) {
			t.Parallel()
			dir := programIn("testdata/check/" + topic).dir
			c := checkInput(t, dir, "-v", "--list-unknown")
			for _, mark := range verdictMark.FindAllStringSubmatch(readFile(t, filepath.Join(dir, topic+".go")), -1) {
				name := regexp.QuoteMeta("sample/" + topic + "." + mark[2])
				if mark[1] == "type" {
					name = mark[2] + `\.mu`
				}
				logged := regexp.MustCompile(`(scope|lock) ` + name + `: (\w+).*`).FindStringSubmatch(c.stderr())
				listed := regexp.MustCompile(`unknown: ` + name + ` at .*`).FindString(c.text)
				if mark[3] == "unknown" && (listed == "" || !strings.Contains(listed, mark[4])) ||
					mark[3] != "unknown" && (logged == nil || logged[2] != mark[3] || listed != "") {
					t.Errorf("%s: want %s %s, got %q %s", mark[2], mark[3], mark[4], logged, listed)
				}
			}
		})
	}
}

const holdingFunction = "\nfunc Fine() { c := make(chan int); close(c); <-c }\n"

func TestStrictCheckDoesNotPassWhatItLeftOut(t *testing.T) {
	t.Parallel()
	const noFragment = "no fragment holds"
	for name, each := range map[string]struct{ source, test, reason string }{
		"a nil field":        {source: "type S struct{ c chan int }\nfunc (s *S) Wait() { <-s.c }", reason: noFragment},
		"a caller's channel": {source: "func Stop(c chan int) { close(c); close(c) }", reason: noFragment},
		"a global WaitGroup": {source: "import \"sync\"\nvar g sync.WaitGroup\nfunc Wait() { g.Add(1); g.Wait() }", reason: noFragment},
		"a lock by pointer":  {source: "import \"sync\"\nfunc Twice(l sync.Locker) { l.Lock(); l.Lock() }", reason: noFragment},
		"a test":             {test: "func wait() { <-make(chan int) }", reason: "tests are not checked"},
		"a test's lock":      {source: "import \"sync\"\ntype S struct{ sync.Mutex }", test: "func twice(s *S) { s.Lock(); s.Lock() }", reason: "tests are not checked"},
		"a test's call":      {source: "func wait(c <-chan int) { <-c }", test: "func stuck() { wait(nil) }", reason: "tests are not checked"},
		"a Once in itself":   {source: "import \"sync\"\nvar Get func() int\nfunc init() { Get = sync.OnceValue(func() int { return Get() }) }", reason: "under its own lock"},
		"a writer that logs": {source: "import \"log\"\ntype w struct{}\nfunc (w) Write([]byte) (int, error) { log.Print(); return 0, nil }\nfunc init() { log.SetOutput(w{}) }", reason: "under its own lock"},
		"nothing":            {source: "func Drain(c <-chan int) { for range c {} }", test: "func add() int { Fine(); return 1 + 1 }"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProgram(t, "left", "package left\n"+each.source+holdingFunction)
			writeFile(t, filepath.Join(p.dir, "left_test.go"), "package left\n"+each.test)
			c := checkInput(t, p.dir, "--strict")
			if each.reason == "" {
				c.wantExit(0)
				return
			}
			c.wantExit(statusInconclusive)
			wantText(t, "the summary", c.text, each.reason)
		})
	}
}

func TestCheckFollowsTheLanguageVersion(t *testing.T) {
	t.Parallel()
	const source = `package old

import "time"

func Stale() {
	t, done := time.NewTimer(1), make(chan bool, 1)
	t.Stop()
	select {
	case <-t.C:
	default:
		done <- true
	}
	<-done // stale
}

func Drained() {
	if t := time.NewTimer(1); !t.Stop() {
		<-t.C
	}
}

func PanicsWithNil() {
	done := make(chan bool)
	go func() {
		defer func() {
			if recover() != nil {
				close(done)
			}
		}()
		panic(nil)
	}()
	<-done // nil
}
`
	for version, marks := range map[string][]string{"1.20": {"// stale", "// nil"}, "1.22": {"// stale"}, "1.23": nil} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			p := newProgram(t, "old", source)
			writeFile(t, filepath.Join(p.dir, "go.mod"), "module old\n\ngo "+version+"\n")
			var wanted []claim
			for _, mark := range marks {
				wanted = append(wanted, p.claimAt(t, "partial-deadlock", mark))
			}
			c := checkInput(t, p.dir)
			c.wantExactly(t, wanted...)
			if c.verdict.Fragments.Held != 3-len(marks) {
				t.Errorf("the fragments are %+v", c.verdict.Fragments)
			}
		})
	}
}

func TestCheckSurvivesAChannelInAPool(t *testing.T) {
	t.Parallel()
	c := checkInput(t, newProgram(t, "pool", `package main

import "sync"

var spare = sync.Pool{New: func() any { return make(chan int) }}

func main() {
	spare.Put(spare.Get())
	<-spare.Get().(chan int)
}
`).dir, "--strict")
	c.wantExit(statusInconclusive)
}

func TestCheckDoubtsTheOrderOfUnrelatedInitializers(t *testing.T) {
	t.Parallel()
	p := newProgram(t, "order", "package main\n\nimport (\n\t_ \"order/sends\"\n\t_ \"order/receives\"\n)\n\nfunc main() {}\n")
	writeFile(t, filepath.Join(p.dir, "go.mod"), "module order\n\ngo 1.23\n")
	for name, source := range map[string]string{
		"queue":    "var C = make(chan int, 1)",
		"sends":    "import \"order/queue\"\nfunc init() { queue.C <- 1 }",
		"receives": "import \"order/queue\"\nfunc init() { <-queue.C }", // Go runs it first, as its path sorts first.
	} {
		if err := os.Mkdir(filepath.Join(p.dir, name), 0o755); err != nil {
			t.Fatal(err)
		}
		writeFile(t, filepath.Join(p.dir, name, name+".go"), "package "+name+"\n"+source+"\n")
	}
	c := checkInput(t, p.dir, "--strict")
	c.wantExit(statusInconclusive)
	wantText(t, "the summary", c.text, "initialized in either order")
}
