package e2e

import (
	"debug/elf"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Above the kernel's highest possible process id.
const impossiblePID = "4194305"

var errorWithHelp = regexp.MustCompile(`(?ms)^chanwatch: error: (.+?)^  help: \S`)

// wantRefusal checks for one error with a remedy, whose cause matches the pattern in either case.
func wantRefusal(p *process, cause string) {
	t := p.t
	t.Helper()
	status := statusFailed
	if p.command.Args[1] == "run" {
		status = statusRunFailed
	}
	p.wantExit(status)
	message := errorWithHelp.FindStringSubmatch(p.stderr())
	if message == nil || strings.Count(p.stderr(), "chanwatch: error:") != 1 {
		t.Fatal("want exactly one error, followed by help")
	}
	if !regexp.MustCompile("(?is)" + cause).MatchString(message[1]) {
		t.Errorf("the cause %q does not match %q", message[1], cause)
	}
	if p.stdout() != "" {
		t.Error("want nothing on standard output, from chanwatch or from a program started in vain")
	}
}

func refuses(t *testing.T, cause string, args ...string) {
	t.Helper()
	t.Run(args[0], func(t *testing.T) { wantRefusal(start(t, chanwatch, args...), cause) })
}

// wantDiagnosis leaves doctor free to lay out its checks on either stream.
func wantDiagnosis(p *process, cause string) {
	p.t.Helper()
	p.wantExit(statusFailed)
	if !regexp.MustCompile("(?is)" + cause).MatchString(p.stdout() + p.stderr()) {
		p.t.Errorf("doctor says nothing that matches %q", cause)
	}
}

func TestDoctorAcceptsAGoProcess(t *testing.T) {
	t.Parallel()
	needProbes(t)
	start(t, chanwatch, "doctor", startReady(t, puppet.binary(t)).pid()).wantExit(0)
}

func TestNoSuchProcess(t *testing.T) {
	t.Parallel()
	needProbes(t)
	refuses(t, impossiblePID, "attach", impossiblePID)
	wantDiagnosis(start(t, chanwatch, "doctor", impossiblePID), impossiblePID)
}

func TestProcessThatIsNotGo(t *testing.T) {
	t.Parallel()
	needProbes(t)
	const cause = `not .*\bGo\b`
	target := start(t, "cat")
	refuses(t, cause, "attach", target.pid())
	refuses(t, cause, "run", "--", "echo", "started")
	wantDiagnosis(start(t, chanwatch, "doctor", target.pid()), cause)
	target.wantExit(0)
}

// ancient is a working binary that claims a release of Go long before those supported.
func ancient(t *testing.T) (content, release string) {
	t.Helper()
	actual := strings.Fields(succeed(t, "go", "env", "GOVERSION").stdout())[0]
	release = "go1.12" + actual[len("go1.12"):]
	return strings.ReplaceAll(readFile(t, puppet.binary(t)), actual, release), release
}

func TestUnusableBinaries(t *testing.T) {
	t.Parallel()
	needProbes(t)
	good := readFile(t, puppet.binary(t))
	old, release := ancient(t)
	const machineOffset = 18
	foreign := []byte(good)
	foreign[machineOffset] = byte(elf.EM_AARCH64)

	for name, bad := range map[string]struct{ content, cause string }{
		"empty":        {"", "subject"},
		"script":       {"#!/bin/sh\necho started\n", "subject"},
		"truncated":    {good[:len(good)/4], "subject"},
		"release":      {old, release[len("go"):]},
		"architecture": {string(foreign), "arm64|aarch64|amd64|x86.64"},
	} {
		t.Run(name, func(t *testing.T) {
			binary := writeFile(t, scratchFile(t, "subject"), bad.content)
			refuses(t, bad.cause, "run", "--", binary)
			refuses(t, bad.cause, "infer", puppet.dir, "--exe", binary, "-o", scratchFile(t, "model"))
		})
	}
	t.Run("missing", func(t *testing.T) { refuses(t, "absent", "run", "--", scratchFile(t, "absent")) })
}

func TestProcessOfAnUnsupportedRelease(t *testing.T) {
	t.Parallel()
	needProbes(t)
	content, release := ancient(t)
	target := startReady(t, writeFile(t, scratchFile(t, "subject"), content))
	refuses(t, release[len("go"):], "attach", target.pid())
	wantDiagnosis(start(t, chanwatch, "doctor", target.pid()), release[len("go"):])
	wantUnharmed(target)
}

func TestUnusableSource(t *testing.T) {
	t.Parallel()
	needProbes(t)
	for name, bad := range map[string]struct{ dir, cause string }{
		"type error":   {newProgram(t, "a", "package main\n\nfunc main() { launch() }\n").dir, `main\.go:3.*launch`},
		"syntax error": {newProgram(t, "b", "package main\n\nfunc main() { ) }\n").dir, `main\.go:3`},
		"no Go files":  {filepath.Dir(writeFile(t, scratchFile(t, "vacant/notes.txt"), "")), "vacant"},
		"missing":      {scratchFile(t, "absent"), "absent"},
	} {
		t.Run(name, func(t *testing.T) {
			model := scratchFile(t, "model")
			refuses(t, bad.cause, "infer", bad.dir, "-o", model)
			refuses(t, bad.cause, "project", bad.dir)
			refuses(t, bad.cause, "run", "--src", bad.dir, "--", puppet.binary(t))
			if _, err := os.Stat(model); err == nil {
				t.Error("a failed inference left a model behind")
			}
		})
	}
}

func TestDamagedModels(t *testing.T) {
	t.Parallel()
	needProbes(t)
	good := readFile(t, gauge.model(t))
	flipped := []byte(good)
	flipped[len(good)/2] ^= 0x10
	target := startReady(t, gauge.binary(t))

	for name, content := range map[string]string{
		"empty":           "",
		"not a model":     strings.Repeat("not a model\n", 100),
		"truncated":       good[:len(good)/2],
		"one bit flipped": string(flipped),
	} {
		t.Run(name, func(t *testing.T) {
			model := writeFile(t, scratchFile(t, "subject.model"), content)
			refuses(t, `subject\.model`, "project", model)
			refuses(t, `subject\.model`, "run", "--model", model, "--", gauge.binary(t))
			refuses(t, `subject\.model`, "attach", target.pid(), "--model", model, "--duration", "1s")
		})
	}
	t.Run("missing", func(t *testing.T) {
		refuses(t, "absent", "run", "--model", scratchFile(t, "absent"), "--", gauge.binary(t))
	})
}

func TestUnwritableOutput(t *testing.T) {
	t.Parallel()
	needProbes(t)
	nowhere := scratchFile(t, "absent/output")
	refuses(t, "absent", "run", "--json", nowhere, "--", puppet.binary(t))
	refuses(t, "absent", "infer", gauge.dir, "-o", nowhere)
}

func TestNoOutputOverwritesSource(t *testing.T) {
	t.Parallel()
	p := newProgram(t, "gauge", gauge.source(t))
	binary, link := p.binary(t), filepath.Join(t.TempDir(), "link")
	check(t, os.Symlink(p.file(), link))
	const cause = "would overwrite"
	refuses(t, cause, "infer", p.dir, "-o", p.file())
	refuses(t, cause, "infer", p.dir, "-o", link)
	refuses(t, cause, "infer", p.dir, "-o", filepath.Join(p.dir, "go.mod"))
	refuses(t, cause, "infer", p.dir, "--exe", binary, "-o", binary)
	refuses(t, cause, "check", p.dir, "--sarif", p.file())
	refuses(t, cause, "run", "--src", p.dir, "--json", p.file(), binary)
	refuses(t, cause, "ps", "--exe", binary, "--json", p.file())
	if p.source(t) != gauge.source(t) {
		t.Error("the source has changed")
	}
}

func TestBadCommandLines(t *testing.T) {
	t.Parallel()
	target := startReady(t, puppet.binary(t))
	refuses(t, "frobnicate|command", "frobnicate")
	refuses(t, "program", "run")
	refuses(t, "pid", "attach")
	refuses(t, "twelve|pid", "attach", "twelve")
	refuses(t, "soon|duration", "attach", target.pid(), "--duration", "soon")
	refuses(t, "--src|--model", "run", "--src", gauge.dir, "--model", gauge.model(t), "--", gauge.binary(t))
	refuses(t, "jpeg|format", "project", gauge.model(t), "--format", "jpeg")
}
