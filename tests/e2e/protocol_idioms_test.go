package e2e

import (
	"slices"
	"strings"
	"testing"
)

// Each scene of testdata/idioms has a protocol of its name. A line marked "fault: SCENE" is that scene's only violation.
func TestIdiomsUnderProtocols(t *testing.T) {
	t.Parallel()
	subject := programIn("testdata/idioms")
	model := subject.infer(t, "--exe", subject.binary(t), "--no-check")
	for _, each := range []struct {
		scene, roles string
		offline      int // The status of verify, or -1 to leave it out.
		live         []string
	}{
		{scene: "FanIn", roles: "A=main.early B=main.late K=main.inbox", offline: -1},
		{scene: "Tree", roles: "P=main.walk K=main.drain", offline: -1, live: []string{"--drop-events", "200"}},
		{scene: "Timer", roles: "C=main.ask S=main.answerLater", offline: statusInconclusive},
		{scene: "Stop", roles: "M=main.master A=main.worker B=main.worker"},
		{scene: "Jobs", roles: "P=main.produce K=main.consume"},
		{scene: "Commit", roles: "C=main.commit S=main.try", offline: statusFindings},
		{scene: "Twice", roles: "C=main.readOneTwice S=main.writeTwo", offline: statusFindings},
		{scene: "Oops", roles: "C=main.expect S=main.surprise", offline: -1},
	} {
		t.Run(each.scene, func(t *testing.T) {
			t.Parallel()
			c := cast(subject, "testdata/idioms/idioms.scr", strings.Fields(each.roles)...).with("--name", each.scene)
			var wanted []int
			if mark := "// fault: " + each.scene; strings.Contains(c.source(t), mark) {
				wanted = append(wanted, c.line(t, mark))
			}
			reports := []report{c.watch(t, append(each.live, "--model", model), each.scene)}
			if each.offline >= 0 {
				reports = append(reports, c.verify(t, each.offline))
			}
			for _, r := range reports {
				var lines []int
				for _, f := range r.violations() {
					if f.counts() {
						lines = append(lines, f.Site.Line)
					}
				}
				if !slices.Equal(lines, wanted) {
					t.Errorf("want violations on %v, got %+v", wanted, r.violations())
				}
			}
			if counts := reports[0].summary.Sessions; counts == (sessions{}) {
				t.Error("no session was seen")
			}
		})
	}
}

func TestAProgramWithNoImportsMatchesItsModel(t *testing.T) {
	t.Parallel()
	subject := newProgram(t, "bare", "package main\n\nfunc main() {\n\tc := make(chan int)\n\tgo func() { c <- 1 }()\n\tprintln(<-c)\n}\n")
	r := run(t, "--src", subject.dir, "--", subject.binary(t)).conclude()
	r.wantExactly(t)
	r.wantModel(t, "matches")
}
