package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func project(t *testing.T, args ...string) string {
	t.Helper()
	p := start(t, chanwatch, append([]string{"project"}, args...)...)
	p.wantExit(0)
	return p.stdout()
}

func TestProjectFormats(t *testing.T) {
	t.Parallel()
	position := fmt.Sprintf("main.go:%d", gauge.line(t, "at: stuck"))
	for format, parts := range map[string][]string{
		"text": {"main.sample", "main.logFirst", position},
		"dot":  {"digraph", "->", "main.sample", position},
		"migo": {"def ", "spawn ", "send ", "recv "},
	} {
		t.Run(format, func(t *testing.T) {
			output := project(t, gauge.model(t), "--format", format)
			wantText(t, "the projection", output, parts...)
			wantNoColour(t, output)
		})
	}
}

func TestProjectShowsTheSameFromSourceAndFromModel(t *testing.T) {
	t.Parallel()
	if project(t, gauge.dir) != project(t, gauge.model(t), "--format", "text") {
		t.Error("the projections differ")
	}
}

func TestProjectSelectsAnEntry(t *testing.T) {
	t.Parallel()
	output := project(t, gauge.model(t), "--entry", "sample")
	wantText(t, "the projection", output, "main.sample")
	if strings.Contains(output, "main.logFirst") {
		t.Error("the projection shows an entry that was not asked for")
	}
}
