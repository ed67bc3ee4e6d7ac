package e2e

import (
	"os"
	"testing"
)

// wantBacklogUnderstood scans a build of backlog, and probes it.
func wantBacklogUnderstood(t *testing.T, target *process) {
	t.Helper()
	r := scan(t, target.pid()).conclude()
	r.wantExactly(t, abandoned(t))
	r.wantUploads(t)

	m := attach(t, target)
	m.awaitProven("partial-deadlock")
	target.order("dismiss")
	target.tell("dismiss")
	m.awaitProven("double-close").wantRelated(t, "closed", backlog.line(t, "at: dismiss"))
	m.conclude().wantExactly(t, abandoned(t), backlog.claimAt(t, "double-close", "at: dismiss"))
}

func wantBinaryUnderstood(t *testing.T, binary string) {
	t.Helper()
	wantBacklogUnderstood(t, startReady(t, binary))
	run(t, "--", binary).conclude().wantUploads(t)
}

func TestWaysToBuild(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{
		"stripped":          {"-ldflags=-s -w"},
		"PIE":               {"-buildmode=pie"},
		"externally linked": {"-ldflags=-linkmode=external"},
		"static with cgo":   {"-ldflags=-s -linkmode=external -extldflags=-static"},
		"race":              {"-race"},
		"trimpath":          {"-trimpath"},
		"unoptimised":       {"-gcflags=all=-N -l"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wantBinaryUnderstood(t, backlog.build(t, flags...))
		})
	}
}

func TestHeadersRewrittenByAPackager(t *testing.T) {
	t.Parallel()
	const longPath = "/opt/a/path/too/long/for/the/room/that/the/linker/left/in/the/first/page/lib"
	for name, way := range map[string]struct{ flags, rewrite []string }{
		"patchelf":        {[]string{"-ldflags=-linkmode=external"}, []string{"patchelf", "--set-rpath", longPath}},
		"patchelf on PIE": {[]string{"-buildmode=pie", "-ldflags=-linkmode=external"}, []string{"patchelf", "--set-rpath", longPath}},
		"strip":           {nil, []string{"strip", "--strip-all", "--remove-section=.note.go.buildid"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			needTool(t, way.rewrite[0])
			binary := backlog.build(t, way.flags...)
			succeed(t, way.rewrite[0], append(way.rewrite[1:], binary)...)
			wantBinaryUnderstood(t, binary)
			scan(t, "--core", gcore(t, startReady(t, binary)), "--exe", binary).conclude().wantUploads(t)
		})
	}
	t.Run("no section headers", func(t *testing.T) {
		content := []byte(readFile(t, backlog.binary(t)))
		clear(content[40:48]) // e_shoff
		clear(content[58:64]) // e_shentsize, e_shnum and e_shstrndx
		wantBinaryUnderstood(t, writeFile(t, scratchFile(t, "backlog"), string(content)))
	})
}

func TestExecutableGoneSinceItStarted(t *testing.T) {
	t.Parallel()
	for name, successor := range map[string]*program{"deleted": nil, "replaced": puppet} {
		t.Run(name, func(t *testing.T) {
			binary := writeFile(t, scratchFile(t, "backlog"), readFile(t, backlog.binary(t)))
			target := startReady(t, binary)
			check(t, os.Remove(binary))
			if successor != nil {
				writeFile(t, binary, readFile(t, successor.binary(t)))
			}
			scan(t, target.pid(), "--model", backlog.model(t)).conclude().wantExactly(t, abandoned(t), forgotten(t))
			wantBacklogUnderstood(t, target)
		})
	}
}
