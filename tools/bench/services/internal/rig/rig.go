// Package rig builds the services, starts them, and attaches chanwatch to them.
//
// A driver can do nothing useful after a failure here, so every failure ends it, with status 2.
package rig

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
)

// Megabyte is the unit of every size that the drivers print.
const Megabyte = 1e6

var (
	chanwatch string
	work      string // Builds and models, which last from run to run.
	scratch   string // This run's own files.
	missed    []string
)

// Main parses `CHANWATCH [flags]`, runs a driver, and exits with status 1 if it missed an aim.
func Main(driver func()) {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	flag.StringVar(&work, "work", filepath.Join(cache, "chanwatch-bench"), "the `directory` that keeps builds and models")
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "usage, from the module's directory: %s CHANWATCH [flags]\n", filepath.Base(os.Args[0]))
		flag.PrintDefaults()
	}
	flag.Parse()
	chanwatch = flag.Arg(0)
	if chanwatch == "" || flag.CommandLine.Parse(flag.Args()[1:]) != nil || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	chanwatch = Must(filepath.Abs(Must(exec.LookPath(chanwatch))))
	work = Must(filepath.Abs(work))
	Check(os.MkdirAll(work, 0o755))
	scratch = Must(os.MkdirTemp(work, "run"))

	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, syscall.SIGINT, syscall.SIGTERM)
	go func() {
		<-interrupts
		Check(errors.New("interrupted"))
	}()

	driver()
	fmt.Println()
	for _, aim := range missed {
		fmt.Println("missed:", aim)
	}
	if len(missed) > 0 {
		exit(1)
	}
	fmt.Println("every aim that was measured is met")
	exit(0)
}

// Aim records a miss, with its description, unless the aim is met.
func Aim(met bool, format string, arguments ...any) {
	if !met {
		missed = append(missed, fmt.Sprintf(format, arguments...))
	}
}

// Check ends the driver on an error.
func Check(err error) {
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", filepath.Base(os.Args[0]), err)
		exit(2)
	}
}

// Must is Check for a call that also has a result.
func Must[T any](result T, err error) T {
	Check(err)
	return result
}

func exit(status int) {
	os.RemoveAll(scratch)
	os.Exit(status)
}
