package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A casting is a program whose functions play a protocol's roles.
type casting struct {
	*program
	protocol string
	options  []string
}

// Each role is played by the function of its name, unless it is written as ROLE=FUNCTION.
func cast(subject *program, protocol string, roles ...string) casting {
	c := casting{program: subject, protocol: protocol}
	for _, role := range roles {
		if !strings.Contains(role, "=") {
			role += "=main." + strings.ToLower(role)
		}
		c.options = append(c.options, "--role", role)
	}
	return c
}

var exampleRoles = map[string][]string{
	"twobuyer":    {"Alice", "Bob", "Seller"},
	"negotiation": {"Buyer", "Seller"},
	"login":       {"Service", "Client", "Authority"},
	"ring":        {"First", "Second", "Third"},
}

func example(name, style string) casting {
	return cast(programIn(filepath.Join(protocolExamples, name, style)),
		filepath.Join(protocolExamples, name, name+".scr"), exampleRoles[name]...)
}

func castSource(t *testing.T, protocol, source string, roles ...string) casting {
	t.Helper()
	return cast(newProgram(t, "my program é", source), writeFile(t, filepath.Join(t.TempDir(), "my protocol é.scr"), protocol), roles...)
}

func (c casting) with(options ...string) casting {
	c.options = slices.Concat(c.options, options)
	return c
}

func (c casting) withEdit(t *testing.T, old, replacement string) casting {
	t.Helper()
	c.program = newProgram(t, "faulty", c.edited(t, old, replacement))
	return c
}

func (c casting) monitored(options ...string) []string {
	return slices.Concat([]string{"--protocol", c.protocol}, c.options, options)
}

func (c casting) verify(t *testing.T, status int) report {
	t.Helper()
	json := filepath.Join(t.TempDir(), "verdicts.jsonl")
	start(t, chanwatch, append([]string{"protocol", "verify", c.protocol, "--src", c.dir, "--json", json}, c.options...)...).wantExit(status)
	return parseReport(t, readFile(t, json))
}

// watch runs the program to its end, which may be a crash.
func (c casting) watch(t *testing.T, options []string, args ...string) report {
	t.Helper()
	m := run(t, slices.Concat(c.monitored(options...), []string{"--", c.binary(t)}, args)...)
	m.finish()
	r := m.report()
	if r.summary == nil {
		t.Fatal("there is no summary line")
	}
	return r
}

func (r report) violations() []finding {
	return slices.DeleteFunc(slices.Clone(r.findings), func(f finding) bool { return f.Kind != "protocol-violation" })
}

func (r report) wantViolation(t *testing.T, role, fault string, line int) finding {
	t.Helper()
	found := r.violations()
	if len(found) != 1 || found[0].Role != role || found[0].Fault != fault || found[0].Site.Line != line ||
		found[0].Count != 1 || !found[0].counts() || len(found[0].Expected) == 0 {
		t.Fatalf("want only %s's fault of %s, on line %d, but got %+v", role, fault, line, found)
	}
	return found[0]
}

func (r report) wantSessions(t *testing.T, wanted sessions) {
	t.Helper()
	if r.summary.Sessions != wanted {
		t.Errorf("the sessions are %+v, want %+v", r.summary.Sessions, wanted)
	}
}

// wantClean wants every role to hold, and this many sessions to complete.
func (c casting) wantClean(t *testing.T, completed int, options ...string) {
	t.Helper()
	c.verify(t, 0).wantExactly(t)
	live := c.watch(t, options)
	live.wantExactly(t)
	live.wantSessions(t, sessions{Completed: completed})
}
