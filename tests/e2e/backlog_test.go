package e2e

import (
	"slices"
	"strings"
	"testing"
)

var backlog = programIn("../services/backlog")

// abandoned is the fault of backlog that needs no model.
func abandoned(t *testing.T) claim { return backlog.claimAt(t, "partial-deadlock", "at: abandoned") }

// forgotten is the one that does.
func forgotten(t *testing.T) claim { return backlog.claimAt(t, "partial-deadlock", "at: forgotten") }

// order waits until backlog has obeyed.
func (p *process) order(order string) {
	p.t.Helper()
	done := func() int { return strings.Count(p.stdout(), "done: "+order+"\n") }
	before := done()
	p.tell(order)
	p.await("the order "+order, func() bool { return done() > before })
}

// wantBacklogUnharmed checks that its workers still wake, and that it ends well.
func wantBacklogUnharmed(target *process) {
	target.t.Helper()
	target.order("dismiss")
	target.wantExit(0)
}

// findingAt returns the last word on the line of backlog that has the mark.
func (r report) findingAt(t *testing.T, kind, mark string) finding {
	t.Helper()
	for _, f := range slices.Backward(r.findings) {
		if f.Kind == kind && f.Site.Line == backlog.line(t, mark) {
			return f
		}
	}
	t.Fatalf("there is no %s %s", kind, mark)
	return finding{}
}

func (r report) unprovenAt(t *testing.T, mark string) unprovenGroup {
	t.Helper()
	line := backlog.line(t, mark)
	index := slices.IndexFunc(r.summary.Unproven, func(g unprovenGroup) bool { return g.Site.Line == line })
	if index < 0 {
		t.Fatalf("no unproven group is %s, among %+v", mark, r.summary.Unproven)
	}
	return r.summary.Unproven[index]
}

// wantUploads checks all that is known, with no model, of the three goroutines that backlog abandons.
func (r report) wantUploads(t *testing.T) {
	t.Helper()
	f := r.findingAt(t, "partial-deadlock", "at: abandoned")
	if f.Certainty != "proven" || f.Proof != "unreachable" || f.Operation != "send" || f.Count != 3 {
		t.Errorf("want three sends proven unreachable, got %+v", f)
	}
	if f.Site.Function != "main.upload" || f.CreatedAt.Line != backlog.line(t, "at: go upload") || len(f.Stack) < 3 {
		t.Errorf("the site is %v, the creator %v, and the stack has %d frames", f.Site, f.CreatedAt, len(f.Stack))
	}
	if !slices.Equal(f.Labels["tenant"], []string{"acme"}) || !slices.Equal(f.Labels["route"], []string{"/up\x1bload"}) {
		t.Errorf("the labels are %q", f.Labels)
	}
	if body := 1 << 20; f.PinnedBytes < 3*body || f.PinnedBytes > 4*body {
		t.Errorf("they pin %d bytes, want their three bodies of 1 MiB and little more", f.PinnedBytes)
	}
}
