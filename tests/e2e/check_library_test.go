package e2e

import (
	"path/filepath"
	"strings"
	"testing"
)

// Each of these programs deadlocks, through something that the standard library does.
func TestCheckDoesNotHoldWhatTheLibraryBreaks(t *testing.T) {
	t.Parallel()
	const relock = "mu.Lock(); mu.Unlock()"
	underLock := func(imported, declarations, call string) string {
		return "package main\nimport (\"sync\"; \"" + imported + "\")\nvar mu sync.Mutex\n" + declarations +
			"\nfunc main() { mu.Lock(); defer mu.Unlock(); " + call + " }"
	}
	recovered := func(imported, call string) string {
		return "package main\nimport \"" + imported + "\"\nfunc main() { done := make(chan int)\n" +
			"go func() { defer func() { recover() }(); " + call + "; close(done) }()\n<-done }"
	}
	for name, source := range map[string]string{
		"a context's Done": underLock("context",
			"type own struct{ context.Context }\nfunc (own) Done() <-chan struct{} { "+relock+"; return nil }",
			"_, cancel := context.WithCancel(own{context.Background()}); cancel()"),
		"a context's AfterFunc": underLock("context",
			"type own struct{ context.Context }\nfunc (own) Value(any) any { return nil }\n"+
				"func (own) AfterFunc(func()) func() bool { "+relock+"; return nil }",
			"parent, stop := context.WithCancel(context.Background()); defer stop()\n"+
				"_, cancel := context.WithCancel(own{parent}); cancel()"),
		"a writer's WriteString": underLock("strings",
			"type own struct{}\nfunc (own) Write([]byte) (int, error) { return 0, nil }\n"+
				"func (own) WriteString(string) (int, error) { "+relock+"; return 0, nil }",
			`strings.NewReader("x").WriteTo(own{})`),
		"an error's Timeout": underLock("os",
			"type own struct{}\nfunc (own) Error() string { return `` }\nfunc (own) Timeout() bool { "+relock+"; return true }",
			"os.IsTimeout(own{})"),
		"a key that cannot be compared": recovered("context", "context.WithValue(context.Background(), []int{}, 1)"),
		"a log with no writer":          recovered("log", `log.SetOutput(nil); log.Print("x")`),
		"a ticker with no period":       recovered("time", "tick := time.NewTicker(time.Hour); tick.Stop(); tick.Reset(0)"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := checkInput(t, newProgram(t, "stuck", source).dir, "-v")
			if c.verdict.Properties["liveness"] == "holds" || strings.Contains(c.stderr(), "mu: holds") {
				t.Errorf("it holds:\n%s", c.stderr())
			}
		})
	}
}

// The go command takes such a module for Go 1.16, whose loops have one variable for all their rounds.
func TestCheckFollowsADependencyWithNoGoLine(t *testing.T) {
	t.Parallel()
	p := newProgram(t, "user", "package main\nimport \"dep\"\nfunc main() { c := make(chan int); dep.Run(c); <-c }")
	writeFile(t, filepath.Join(p.dir, "go.mod"), "module user\ngo 1.22\nrequire dep v0.0.0\nreplace dep => ./dep\n")
	writeFile(t, filepath.Join(p.dir, "dep/go.mod"), "module dep\n")
	writeFile(t, filepath.Join(p.dir, "dep/dep.go"), `package dep
func Run(c chan int) {
	var first *int
	for i := 0; i < 2; i++ {
		if first == nil {
			first = &i
		}
	}
	if *first == 0 {
		close(c)
	}
}`)
	if verdict := checkInput(t, p.dir).verdict.Properties["liveness"]; verdict != "fails" {
		t.Errorf("liveness is %s", verdict)
	}
}

func TestFuturesDoubtALookUpInANilTable(t *testing.T) {
	t.Parallel()
	const source = `package main
import "unicode"
//chanwatch:future send
func send(c chan int) { unicode.In('a', nil, nil); c <- 1 }
//chanwatch:future main
func main() { c := make(chan int); go send(c); <-c }`
	const futures = "future send(c chan int) {\nc <- 1\n}\nfuture main() {\nc := make(chan int)\ngo send(c)\n<-c\n}\n"
	newSpecified(t, source, futures).check(t).wantVerdicts(t, "unknown", "conformance")
}
