package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const abandonedSender = `package main

func main() {
	answers := make(chan int)
	go func() {
		answers <- 1
		answers <- 2 // here
	}()
	println(<-answers)
}
`

const roomyBuffer = `package batch

func Queue(items []int) {
	queue := make(chan int, len(items))
	for _, item := range items {
		queue <- item
	}
}
`

const escapingChannel = `package main

import (
	"os"
	"os/signal"
)

func main() {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, os.Interrupt)
	<-stop
}
`

func TestCheckShowsACounterexample(t *testing.T) {
	t.Parallel()
	p := newProgram(t, "mes prógrammes", "\ufeff"+strings.ReplaceAll(abandonedSender, "\n", "\r\n"))
	c := checkInput(t, p.dir)
	c.wantExit(statusFindings)
	c.wantExactly(t, p.claimAt(t, "partial-deadlock", "// here"))
	c.findings[0].wantRelated(t, "made", p.line(t, "make("))
	if f := c.findings[0]; f.Certainty != "possible" || f.CreatedAt.Line != p.line(t, "go func") {
		t.Errorf("the finding is %+v", f)
	}
	wantText(t, "the report", c.text, "main.go:6  sends on answers, with goroutine 1", "main.go:7  waits for ever")
}

func TestCheckTakesTheRangeOfACount(t *testing.T) {
	t.Parallel()
	p := newProgram(t, "batch", strings.Replace(roomyBuffer, "len(items)", "4", 1))
	c := checkInput(t, p.dir, "--param", "0..3")
	c.wantExit(0)
	wantText(t, "the verdict", c.text, "len(items) in 0..3")
	for _, options := range [][]string{nil, {"--param", "0..6"}, {"--param", "len(items)=5"}} {
		c = checkInput(t, p.dir, options...)
		c.wantExit(statusFindings)
		wantText(t, "the finding", c.text, "when: len(items) = 5")
	}
	for _, parameter := range []string{"len(misspelt)=2", "", "3..1", "-1..2", "n=", "1..", "0..65", "99999999999", "1...3"} {
		refuses(t, "--param", "check", p.dir, "--param="+parameter, "--no-cache")
	}
}

func TestCheckCountsAnUnreadBufferOnlyOnRequest(t *testing.T) {
	t.Parallel()
	dir := programIn("../benchmark/18_stuckmsg").dir
	checkInput(t, dir).wantExit(0)
	c := checkInput(t, dir, "--property", "eventual-reception")
	c.wantExit(statusFindings)
	wantText(t, "the report", c.text, "unreceived-message")
}

func TestCheckShowsLingeringWaitsOnlyOnRequest(t *testing.T) {
	t.Parallel()
	p := newProgram(t, "idle", `package main

var never, ticks = make(chan int), make(chan int)

func main() {
	go func() {
		<-never // here
	}()
	go func() {
		for {
			ticks <- 1
		}
	}()
	for {
		if <-ticks == 0 {
			never <- 1
		}
	}
}
`)
	c := checkInput(t, p.dir)
	c.wantExit(0)
	if c.verdict.Hidden != 1 || c.verdict.Properties["liveness"] != "fails" {
		t.Errorf("the summary is %+v", c.verdict)
	}
	checkInput(t, p.dir, "--lingering").wantExactly(t, p.claimAt(t, "partial-deadlock", "// here"))
}

func TestCheckRanksWhatPilesUpFirst(t *testing.T) {
	t.Parallel()
	p := newProgram(t, "ranked", `package ranked

func Once() {
	go func(c chan int) { c <- 1 }(make(chan int))
}

func Forever() {
	for {
		go func(c chan int) { c <- 2 }(make(chan int))
	}
}
`)
	c := checkInput(t, p.dir)
	if len(c.findings) != 2 || c.findings[0].Site.Line != p.line(t, "c <- 2") {
		t.Errorf("the findings are %+v", c.findings)
	}
}

func TestCheckGivesUnknownAtALimit(t *testing.T) {
	t.Parallel()
	dir := programIn("../benchmark/19_dinephil5").dir
	for reason, limit := range map[string][]string{
		"more than 50 states": {"--max-states", "50"},
		"time limit":          {"--time-limit", "1ns"},
	} {
		c := checkInput(t, dir, limit...)
		c.wantExit(statusInconclusive)
		c.wantLetters(t, "????")
		wantText(t, "the summary", c.text, reason)
	}
}

func TestCheckIsInconclusiveOnSomeUnknownsOnlyIfStrict(t *testing.T) {
	t.Parallel()
	p := newProgram(t, "signals", escapingChannel)
	writeFile(t, filepath.Join(p.dir, "batch", "batch.go"), roomyBuffer)
	c := checkInput(t, p.dir+"/...")
	c.wantExit(0)
	c.wantLetters(t, "???N")
	c = checkInput(t, p.dir+"/...", "--strict")
	c.wantExit(statusInconclusive)
	wantText(t, "the summary", c.text, "passed to code that is not followed: main.go:10")
	checkInput(t, p.dir).wantExit(statusInconclusive)
	checkInput(t, p.dir+"/...", "--strict", "--fragment", "Queue").wantExit(0)
}

func TestCheckTakesSeveralPatterns(t *testing.T) {
	p := newProgram(t, "several", abandonedSender)
	writeFile(t, filepath.Join(p.dir, "batch", "batch.go"), roomyBuffer)
	writeFile(t, filepath.Join(p.dir, "unnamed", "main.go"), abandonedSender)
	t.Chdir(p.dir)
	if c := checkInput(t, ".", "./batch"); c.verdict.Fragments.Held != 1 || c.verdict.Fragments.Failed != 1 {
		t.Errorf("the fragments are %+v", c.verdict.Fragments)
	}
}

func TestCheckReportsADependencyOnlyOnRequest(t *testing.T) {
	t.Parallel()
	p := newProgram(t, "user", "package main\n\nimport \"other\"\n\nfunc main() { other.Leak() }\n")
	writeFile(t, filepath.Join(p.dir, "go.mod"), "module sample\n\ngo 1.22\n\nrequire other v0.0.0\n\nreplace other => ./other\n")
	writeFile(t, filepath.Join(p.dir, "other", "go.mod"), "module other\n\ngo 1.22\n")
	writeFile(t, filepath.Join(p.dir, "other", "other.go"),
		strings.NewReplacer("package main", "package other", "main()", "Leak()").Replace(abandonedSender))
	checkInput(t, p.dir).wantExit(0)
	checkInput(t, p.dir, "--dependencies").wantExactly(t, claim{"partial-deadlock", "other.go", 7})
}

func TestCheckHonoursIgnoreAndWritesSARIF(t *testing.T) {
	t.Parallel()
	p := newProgram(t, "ignored", strings.Replace(abandonedSender, "// here", "//chanwatch:ignore the process ends", 1))
	sarif := filepath.Join(t.TempDir(), "check.sarif")
	c := checkInput(t, p.dir, "--sarif", sarif)
	c.wantExit(0)
	var log struct {
		Version string
		Runs    []struct {
			Results    []struct{}
			Properties struct {
				Ignored []struct{ RuleID, Justification string }
			}
		}
	}
	check(t, json.Unmarshal([]byte(readFile(t, sarif)), &log))
	ignored := log.Runs[0].Properties.Ignored[0]
	if c.verdict.Ignored != 1 || log.Version != "2.1.0" || len(log.Runs[0].Results) != 0 ||
		ignored.RuleID != "partial-deadlock" || ignored.Justification != "the process ends" {
		t.Errorf("the log is %+v", log)
	}
	if piped := succeed(t, chanwatch, "check", p.dir, "--no-cache", "--sarif", "-").stdout(); piped != readFile(t, sarif) {
		t.Errorf("standard output has another log: %s", piped)
	}
	writeFile(t, p.file(), strings.Replace(abandonedSender, "// here", "//chanwatch:ignore", 1))
	refuses(t, "main.go:7", "check", p.dir, "--no-cache")
}

func TestCheckReusesOnlyWhatIsUnchanged(t *testing.T) {
	t.Parallel()
	p, cache := newProgram(t, "cached", abandonedSender), t.TempDir()
	writeFile(t, filepath.Join(p.dir, "batch", "batch.go"), roomyBuffer)
	expect := func(cached int, wanted ...claim) {
		t.Helper()
		c := checkWithCache(t, cache, p.dir+"/...")
		c.wantExactly(t, wanted...)
		if c.verdict.Fragments.Cached != cached {
			t.Errorf("%d fragments came from the cache, want %d", c.verdict.Fragments.Cached, cached)
		}
	}
	expect(0, p.claimAt(t, "partial-deadlock", "// here"))
	expect(2, p.claimAt(t, "partial-deadlock", "// here"))
	writeFile(t, p.file(), "// Moved down.\n"+abandonedSender)
	expect(2, p.claimAt(t, "partial-deadlock", "// here"))
	writeFile(t, p.file(), p.edited(t, "<-answers)", "<-answers, <-answers)"))
	expect(1)
	entries, err := filepath.Glob(filepath.Join(cache, "*", "*"))
	check(t, err)
	for _, entry := range entries {
		check(t, os.Truncate(entry, 50))
	}
	expect(0)
}

func TestCheckReadsTheMiGoThatItWrites(t *testing.T) {
	t.Parallel()
	for _, row := range []string{"01_mismatch", "05_philo", "09_selfixed", "17_double_close", "18_stuckmsg"} {
		p := programIn("../benchmark/" + row)
		text := succeed(t, chanwatch, "check", p.dir, "--classic", "--export", "migo").stdout()
		for _, name := range []string{"row.migo", "ROW.MIGO"} {
			checkInput(t, writeFile(t, filepath.Join(t.TempDir(), name), text), "--classic").wantLetters(t, p.header(t, "classic"))
		}
	}
}

func TestCheckExportsForOtherCheckers(t *testing.T) {
	t.Parallel()
	dir := programIn("../benchmark/05_philo").dir
	for format, part := range map[string]string{"promela": "proctype", "mcrl2": "init", "listing": "receive"} {
		wantText(t, format, succeed(t, chanwatch, "check", dir, "--export", format).stdout(), part)
	}
	wantText(t, "the formula", succeed(t, chanwatch, "check", dir, "--export", "mcf", "--property", "liveness").stdout(), "true")
	library := programIn("testdata/check/library").dir
	wantText(t, "the listing", succeed(t, chanwatch, "check", library, "--export", "listing", "--fragment", "ThreeAgainstTwo").stdout(), "send")
	refuses(t, "one fragment", "check", library, "--export", "migo")
}

func TestCheckRefusesBadInput(t *testing.T) {
	t.Parallel()
	p := newProgram(t, "good", abandonedSender)
	refuses(t, "does not compile", "check", newProgram(t, "broken", "package main\n\nfunc main() { missing() }\n").dir)
	refuses(t, "cannot load", "check", t.TempDir())
	refuses(t, "absent.migo", "check", filepath.Join(t.TempDir(), "absent.migo"))
	refuses(t, "bad.migo:2", "check", writeFile(t, filepath.Join(t.TempDir(), "bad.migo"), "def main():\n  send nowhere;\n"))
	refuses(t, "notes.txt", "check", writeFile(t, filepath.Join(t.TempDir(), "notes.txt"), "not a model"))
	refuses(t, "no fragment", "check", p.dir, "--fragment", "absent", "--no-cache")
	refuses(t, "cannot write", "check", p.dir, "--sarif", filepath.Join(t.TempDir(), "absent", "log"))
}
