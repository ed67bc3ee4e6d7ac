package e2e

import (
	"path/filepath"
	"strings"
	"testing"
)

func configFile(t *testing.T, content string) string {
	return writeFile(t, filepath.Join(t.TempDir(), "my settings é.toml"), content)
}

func TestSuppressedFindingsAreCountedAndFailNothing(t *testing.T) {
	t.Parallel()
	const clean = `# Déjà vu
[[suppress]]
creator = "main.obey"
kind = "partial-deadlock"
reason = "fixed in the next release"

[[suppress]]
function = "main.fa*"
reason = "recovered"
`
	for _, text := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n\r\n")} {
		m := run(t, "--config", configFile(t, text), mill.binary(t), "hang", "fault", "work")
		m.wantExit(0)
		r := m.report()
		if r.summary.Suppressed != 2 || r.summary.Findings != 0 ||
			r.findingOnLine(t, millHang(t).line).Suppressed != "fixed in the next release" {
			t.Errorf("want both findings suppressed, got %+v", r.summary)
		}
		wantText(t, "the text", m.stderr(), "2 suppressed", "fixed in the next release")
	}
	other := configFile(t, "[[suppress]]\npackage = \"example.com/...\"\nreason = \"not ours\"\n")
	run(t, "--config", other, mill.binary(t), "fault").conclude().wantExactly(t, millFault(t))
}

func TestCheckHonoursSuppressions(t *testing.T) {
	t.Parallel()
	c := checkInput(t, desk.dir, "--config", configFile(t, "[[suppress]]\npackage = \"main\"\nreason = \"known\"\n"))
	if c.finish().ExitStatus() == statusFindings || c.verdict.Ignored == 0 {
		t.Errorf("want the leak ignored, got %+v", c.verdict)
	}
}

func TestTheCommandLineOverrulesATableAndATableTheTop(t *testing.T) {
	t.Parallel()
	const top = "fail-on = [\"close-nil\"]\nduration = \"1h\"\n"
	status := func(config string, options ...string) int {
		return run(t, append(options, "--config", configFile(t, config), mill.binary(t), "fault")...).finish().ExitStatus()
	}
	for name, c := range map[string][2]int{
		"the top":         {status(top), 0},
		"another's table": {status(top + "[attach]\nfail-on = \"proven\"\n"), 0},
		"its table":       {status(top + "[run]\nfail-on = \"double-close,send-on-closed\"\n"), statusRunFindings},
		"an option":       {status("[run]\nfail-on = \"proven\"\n", "--fail-on", "close-nil"), 0},
	} {
		if c[0] != c[1] {
			t.Errorf("%s: the status is %d, want %d", name, c[0], c[1])
		}
	}
}

func TestAConfigurationIsNotOverwritten(t *testing.T) {
	t.Parallel()
	config := configFile(t, "")
	refuses(t, "would overwrite .* the configuration", "run", "--config", config, "--json", config, puppet.binary(t))
}

func TestAMistakeInAConfigurationNamesItsLine(t *testing.T) {
	t.Parallel()
	for text, cause := range map[string]string{
		"\nmax-puase = \"1s\"\n":                               ":2: max-puase is an unknown key",
		"[check]\nstrict = true\nbudget = \"1%\"\n":            ":3: budget is an unknown key",
		"\nfail-on = \"leaks\"\n":                              ":2: --fail-on leaks is neither",
		"[atach]\n":                                            ":1: atach is an unknown key",
		"[[suppress]]\nfunction = \"f\"\nraeson = \"x\"\n":     ":3: raeson is an unknown key",
		"\n[[suppress]]\nfunction = \"f\"\n":                   ":2: this suppression has no reason",
		"[[suppress]]\nreason = \"all\"\n":                     ":1: this suppression names no code",
		"[[suppress]]\npackage = \"p\"\nkind = \"leak\"\n":     ":3: leak is not a kind",
		"\n\nmax-pause = 5\n":                                  ":3: --max-pause 5 is not a length of time",
		"stall = \"1s\"\nbudget = 2%\n":                        ":2: ",
		"stall = " + strings.Repeat("[", 100_000) + "\n":       ":1: ",
		strings.Repeat("# A line of a long comment\n", 50_000): " is over 1 MiB",
	} {
		refuses(t, "é.toml"+cause, "run", "--config", configFile(t, text), puppet.binary(t))
	}
}
