package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"go/version"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// A build is one way to run the go command, shared by loading and compiling so that both see the same files.
type build struct {
	dir         string
	pattern     string
	others      []string
	mainPackage string
	env         []string
	flags       []string
	goVersion   string
	tests       bool
	settings    map[string]string // As the binary records them.
	overlay     map[string]string // The files that the go command reads in place of others.
}

// Of the settings that a binary records, these change which files are compiled or what code they become.
var (
	environmentSettings = []string{"CGO_ENABLED", "CGO_CFLAGS", "CGO_CPPFLAGS", "CGO_CXXFLAGS", "CGO_LDFLAGS",
		"GOAMD64", "GOEXPERIMENT", "GOFIPS140"}
	flagSettings = []string{"-tags", "-race", "-msan", "-asan", "-gcflags", "-asmflags"}
)

func configure(req request) (*build, error) {
	b := &build{pattern: req.Pattern, others: req.Others, mainPackage: req.MainPackage, tests: req.Tests,
		settings: req.Settings, flags: []string{"-trimpath=false", "-buildvcs=false"}}
	if info, err := os.Stat(req.Pattern); err == nil && info.IsDir() && len(b.others) == 0 {
		b.dir, b.pattern = req.Pattern, "."
	}
	b.env = append(os.Environ(), "GOOS=linux", "GOARCH=amd64")
	for _, name := range environmentSettings {
		if value, ok := req.Settings[name]; ok {
			if err := refuseUnsafe(name, value, os.Getenv(name)); err != nil {
				return nil, err
			}
			b.env = append(b.env, name+"="+value)
		}
	}
	for _, name := range flagSettings {
		if value, ok := req.Settings[name]; ok {
			if err := refuseUnsafe(name, value, os.Getenv("GOFLAGS")); err != nil {
				return nil, err
			}
			b.flags = append(b.flags, name+"="+value)
		}
	}
	if _, recorded := req.Settings["-pgo"]; req.GoVersion != "" && !recorded {
		b.flags = append(b.flags, "-pgo=off")
	}
	if err := b.selectRelease(release(req.GoVersion)); err != nil {
		return nil, err
	}
	// go/packages asks for the language's version in a way that never switches toolchains.
	if printed, err := b.run("env", "GOROOT", "GOFLAGS"); err == nil {
		root, flags, _ := strings.Cut(printed, "\n")
		os.Setenv("PATH", filepath.Join(root, "bin")+":"+os.Getenv("PATH"))
		b.env = append(b.env, "PATH="+os.Getenv("PATH"), "GOROOT="+root)
		for _, match := range overlayFlag.FindAllStringSubmatch(flags, -1) {
			b.readOverlay(match[1] + match[2] + match[3])
		}
	}
	if own := version.Lang(runtime.Version()); own != "" && version.Compare(version.Lang(b.goVersion), own) > 0 {
		return nil, &failure{fmt.Sprintf("chanwatch-frontend was built with %s, and cannot read the source of %s", own, b.goVersion),
			fmt.Sprintf("build chanwatch with %s, or monitor without a model", b.goVersion)}
	}
	return b, nil
}

var overlayFlag = regexp.MustCompile(`'--?overlay=([^']*)'|"--?overlay=([^"]*)"|\B--?overlay=(\S+)`)

// readOverlay leaves any fault in the file for the go command to report.
func (b *build) readOverlay(file string) {
	dir, _ := filepath.Abs(b.dir)
	if b.dir != "" && !filepath.IsAbs(b.dir) { // The go command then has no PWD to go by.
		dir, _ = filepath.EvalSymlinks(dir)
	}
	absolute := func(path string) string {
		if filepath.IsAbs(path) {
			return filepath.Clean(path)
		}
		return filepath.Join(dir, path)
	}
	var overlay struct{ Replace map[string]string }
	text, _ := os.ReadFile(absolute(file))
	_ = json.Unmarshal(text, &overlay)
	b.overlay = map[string]string{}
	for name, replacement := range overlay.Replace {
		b.overlay[absolute(name)] = absolute(replacement)
	}
}

func (b *build) readFile(name string) ([]byte, error) {
	return os.ReadFile(cmp.Or(b.overlay[name], name))
}

// release drops the experiments that follow a version, as in "go1.26.1 X:nodwarf5" or "go1.26.1-X:nodwarf5".
func release(name string) string {
	name, _, _ = strings.Cut(strings.TrimSpace(name), " ")
	name, _, _ = strings.Cut(name, "-X:")
	return name
}

func (b *build) selectRelease(wanted string) error {
	if _, err := exec.LookPath("go"); err != nil {
		return &failure{"reading source needs the go command, which is not on PATH",
			"install Go, or run `chanwatch infer` where Go is installed and pass its model with --model"}
	}
	installed, err := b.run("env", "GOVERSION")
	if err != nil {
		return &failure{"the go command does not work here: " + err.Error(), "make `go build` work in the source directory"}
	}
	b.goVersion = release(installed)
	if wanted == "" || wanted == b.goVersion {
		return nil
	}
	b.env = append(b.env, "GOTOOLCHAIN="+wanted)
	if _, err := b.run("version"); err != nil {
		return &failure{
			fmt.Sprintf("the binary was built with %s, but the go command is %s and cannot switch: %v", wanted, b.goVersion, err),
			fmt.Sprintf("put %s first on PATH", wanted)}
	}
	b.goVersion = wanted
	return nil
}

// run returns what the go command printed, or an error that holds its complaint.
func (b *build) run(args ...string) (string, error) {
	command := exec.Command("go", args...)
	command.Dir, command.Env = b.dir, b.env
	// The loader does the same. Otherwise the two would name a file differently, past a symbolic link.
	if b.dir != "" {
		command.Env = append(slices.Clip(b.env), "PWD="+b.dir)
	}
	var complaint bytes.Buffer
	command.Stderr = &complaint
	output, err := command.Output()
	if err != nil && complaint.Len() > 0 {
		err = errors.New(strings.TrimSpace(complaint.String()))
	}
	return string(output), err
}
