package e2e

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// synthesise returns the program's own protocol, cast as its comments say.
func synthesise(t *testing.T, subject *program, options ...string) casting {
	t.Helper()
	text := succeed(t, chanwatch, append([]string{"protocol", "synth", subject.dir}, options...)...).stdout()
	c := casting{program: subject, protocol: writeFile(t, filepath.Join(t.TempDir(), "own.scr"), text)}
	for _, option := range regexp.MustCompile(`(?m)^// +(--\w+) '?(.*?)'?$`).FindAllStringSubmatch(text, -1) {
		c = c.with(option[1], option[2])
	}
	succeed(t, chanwatch, "protocol", "check", c.protocol)
	return c
}

func TestASynthesisedProtocolVerifiesAgainstItsProgram(t *testing.T) {
	t.Parallel()
	for name, parts := range map[string][]string{
		"twobuyer/plain":    {"choice at Bob", "Delivery() from Seller to Bob;"},
		"negotiation/plain": {"rec ", "Confirm() from"},
		"login/plain":       {"close_cancel() from", "password(string) from Client to Authority;"},
		"ring/plain":        {"Token() from Third to", "Stop() from Second to Third;"},
		"ring/typed":        {"Token() from Third to First;"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			own := synthesise(t, programIn(filepath.Join(protocolExamples, name)))
			wantText(t, "the protocol", readFile(t, own.protocol), parts...)
			own.verify(t, 0)
			own.watch(t, []string{"--model", own.model(t)}).wantExactly(t)
		})
	}
}

func TestSynthesisOfAStreamAndOfChosenRoles(t *testing.T) {
	t.Parallel()
	subject := newProgram(t, "stream", streaming)
	own := synthesise(t, subject, "--role", "From=main.source", "--role", "To=main.sink", "--name", "Sum")
	wantText(t, "the protocol", readFile(t, own.protocol), "global protocol Sum(role From, role To)", "close_numbers() from From to To;")
	own.verify(t, 0)
	own.withEdit(t, "fmt.Println(<-in)", "fmt.Println()").verify(t, statusFindings)
	picture := succeed(t, chanwatch, "protocol", "synth", subject.dir, "--format", "dot")
	wantText(t, "the picture", picture.stdout(), "digraph", "sums(int) from Sink to ")
}

func TestSynthesisSaysWhyNot(t *testing.T) {
	t.Parallel()
	for why, body := range map[string]string{
		"any number of goroutines": "for range len(os.Args) { go func() { <-c }() }\nc <- 1",
		"is left waiting":          "go func() { for { <-c } }()\nc <- 1",
		"no message tells":         "go func() { <-c }()\nif len(os.Args) > 1 { c <- 1 }",
		"any of several roles":     "go func() { <-c }()\ngo func() { <-c }()\nc <- 1\nc <- 2",
		"no two kinds":             "close(c)",
	} {
		t.Run(why, func(t *testing.T) {
			t.Parallel()
			subject := newProgram(t, "odd", "package main\n\nimport \"os\"\n\nfunc main() {\n_, c := os.Args, make(chan int)\n"+body+"\n}\n")
			p := start(t, chanwatch, "protocol", "synth", subject.dir, "--format", "dot")
			p.wantExit(statusFindings)
			wantText(t, "the reason", p.stderr(), why)
			if !strings.HasPrefix(p.stdout(), "digraph") {
				t.Errorf("there is no picture, but %q", p.stdout())
			}
		})
	}
}
