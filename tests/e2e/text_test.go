package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"unsafe"
)

const colour = "\x1b["

func wantNoColour(t *testing.T, text string) {
	t.Helper()
	if strings.Contains(text, colour) {
		t.Error("there are escape sequences in output that is not a terminal")
	}
}

func wantNoControlCharacters(t *testing.T, text string) {
	t.Helper()
	if index := strings.IndexAny(text, "\a\b\r\x1b\x7f\u009b\ufeff"); index >= 0 {
		t.Errorf("a control character got through: %.40q", text[index:])
	}
}

func openTerminal(t *testing.T) (screen, terminal *os.File) {
	t.Helper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	check(t, err)
	t.Cleanup(func() { screen.Close() })
	ioctl := func(request uintptr) (value uint32) {
		_, _, errno := syscall.Syscall(syscall.SYS_IOCTL, screen.Fd(), request, uintptr(unsafe.Pointer(&value)))
		if errno != 0 {
			t.Fatal(errno)
		}
		return value
	}
	ioctl(syscall.TIOCSPTLCK)
	terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", ioctl(syscall.TIOCGPTN)), os.O_RDWR|syscall.O_NOCTTY, 0)
	check(t, err)
	return screen, terminal
}

func TestColourOnATerminal(t *testing.T) {
	needProbes(t)
	t.Setenv("TERM", "xterm-256color")
	t.Setenv("NO_COLOR", "")
	os.Unsetenv("NO_COLOR")
	command := exec.Command(chanwatch, "run", "--", puppet.binary(t))
	screen, terminal := openTerminal(t)
	command.Stderr = terminal
	p := startCommand(t, command)
	terminal.Close()
	shown := make(chan []byte, 1)
	go func() {
		text, _ := io.ReadAll(screen) // A terminal ends with an error, when its last writer leaves.
		shown <- text
	}()

	p.tell("close", "send")
	p.wantExit(statusRunFindings)
	wantText(t, "the terminal", string(<-shown), colour, "feed <- 1")
}

func TestNoColourOffATerminal(t *testing.T) {
	needProbes(t)
	t.Setenv("TERM", "xterm-256color")
	m, _ := proveGauge(t, "--src", gauge.dir, "--", gauge.binary(t))
	wantText(t, "the diagnostic", m.stderr(), "readings <- 2")
	wantNoControlCharacters(t, m.stderr())
}

func TestControlCharactersFromTheTargetStayInert(t *testing.T) {
	t.Parallel()
	needProbes(t)
	const noise = "\x1b[2J\x1b]0;title\a\b\u009b31m"

	t.Run("source line", func(t *testing.T) {
		p := newProgram(t, "gauge", gauge.edited(t, "at: stuck", "at: stuck "+noise))
		m, _ := proveGauge(t, "--src", p.dir, "--", p.binary(t))
		wantText(t, "the diagnostic", m.stderr(), "at: stuck")
		wantNoControlCharacters(t, m.stderr())
	})
	t.Run("file name", func(t *testing.T) {
		const file = "/generated/odd" + noise + ".go"
		p := newProgram(t, "puppet", puppet.edited(t, "func hang(", "//line "+file+":1\nfunc hang("))
		m := run(t, "--", p.binary(t))
		m.tell("hang")
		if got := m.awaitProven("partial-deadlock").Site.File; got != file {
			t.Errorf("JSON names the file %q, want %q", got, file)
		}
		m.conclude()
		wantText(t, "the diagnostic", m.stderr(), "/generated/odd")
		wantNoControlCharacters(t, m.stderr())
	})
	t.Run("error message", func(t *testing.T) {
		p := start(t, chanwatch, "run", "--", writeFile(t, scratchFile(t, "odd"+noise), "not a program"))
		wantRefusal(p, "odd")
		wantNoControlCharacters(t, p.stderr())
	})
}

func TestPathsWithSpacesAndAccents(t *testing.T) {
	t.Parallel()
	needProbes(t)
	// The binary and the model are named after the folder too.
	p := newProgram(t, "mes données/jauge d'été", gauge.source(t))
	m, f := proveGauge(t, "--model", p.model(t), "--", p.binary(t))
	if f.Site.File != p.file() {
		t.Errorf("the site is in %q, want %q", f.Site.File, p.file())
	}
	wantText(t, "the diagnostic", m.stderr(), filepath.Join("jauge d'été", "main.go"), "readings <- 2")
}

func TestSourceWithCRLFAndByteOrderMark(t *testing.T) {
	t.Parallel()
	needProbes(t)
	p := newProgram(t, "gauge", "\ufeff"+strings.ReplaceAll(gauge.source(t), "\n", "\r\n"))
	m, _ := proveGauge(t, "--src", p.dir, "--", p.binary(t))
	// The line's end must be dropped, not shown as an escape.
	wantText(t, "the diagnostic", m.stderr(), "readings <- 2 // at: stuck\n")
	wantNoControlCharacters(t, m.stderr())
}
