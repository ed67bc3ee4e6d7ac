package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// tools are the go and chanwatch commands under test.
type tools struct {
	goCommand, chanwatch string
	release              int // The N of Go 1.N.
	env                  []string
}

func defaultChanwatch() string { return cmp.Or(os.Getenv("CHANWATCH"), "../../build/chanwatch") }

func (t *tools) addFlags(flags *flag.FlagSet) {
	flags.StringVar(&t.goCommand, "go", "go", "the go `command` that builds the targets")
	flags.StringVar(&t.chanwatch, "chanwatch", defaultChanwatch(), "the chanwatch `command`")
}

// locate resolves both commands, and puts that go first on PATH, where chanwatch's front end looks for it.
func (t *tools) locate() error {
	for _, command := range []*string{&t.goCommand, &t.chanwatch} {
		found, err := exec.LookPath(*command)
		if err != nil {
			return err
		}
		if *command, err = filepath.Abs(found); err != nil {
			return err
		}
	}
	path := filepath.Dir(t.goCommand) + string(filepath.ListSeparator) + os.Getenv("PATH")
	// -race needs cgo, which conda's builds of Go turn off and point at a compiler of their own.
	t.env = []string{"PATH=" + path, "GOROOT=", "GOTOOLCHAIN=local", "CGO_ENABLED=1", "CC=" + cmp.Or(os.Getenv("CC"), "gcc")}
	version, err := t.run(invocation{dir: os.TempDir()}, t.goCommand, "env", "GOVERSION")
	if err != nil {
		return fmt.Errorf("%w\n%s", err, version)
	}
	match := regexp.MustCompile(`go1\.(\d+)`).FindStringSubmatch(version)
	if match == nil {
		return fmt.Errorf("%s gives its version as %q", t.goCommand, version)
	}
	t.release, err = strconv.Atoi(match[1])
	return err
}

type invocation struct {
	dir   string
	env   []string
	extra time.Duration // How long the command is meant to take, if that is known.
	limit time.Duration // If not zero, it is stopped after this long.
}

// patience bounds a command, so that a hang fails its seed and not the whole campaign.
const patience = 20 * time.Minute

// run returns both output streams. An error names the command in a form that a shell can repeat.
func (t *tools) run(in invocation, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(in.limit, patience+in.extra))
	defer cancel()
	command := exec.CommandContext(ctx, name, args...)
	command.Dir = in.dir
	command.Env = append(append(command.Environ(), t.env...), in.env...)
	command.WaitDelay = 5 * time.Second
	output, err := command.CombinedOutput()
	if err != nil {
		words := append([]string{}, in.env...)
		for _, word := range command.Args {
			if strings.ContainsAny(word, " \"") {
				word = "'" + word + "'"
			}
			words = append(words, word)
		}
		err = fmt.Errorf("%s: %w", strings.Join(words, " "), cmp.Or(ctx.Err(), err))
	}
	return string(output), err
}

// newWorkDir makes a fresh folder under parent, so that no result of an earlier campaign is read as this one's.
func newWorkDir(parent string) (string, error) {
	parent, err := filepath.Abs(parent)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, "chanwatch-campaign-")
}
