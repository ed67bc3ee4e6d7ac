package main

import (
	"bytes"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"
)

func init() {
	scenes["leak-return"] = leakThen(func() {})
	scenes["leak-exit"] = leakThen(func() { os.Exit(3) })
	scenes["leak-panic"] = leakThen(func() { os.Stderr.Close(); panic("the end") })
	scenes["leak-linger"] = leakThen(linger)
	scenes["leak-crash"] = leakThen(crash)
	scenes["straggle"] = straggle
	scenes["turnover"] = turnover
}

// leakThen leaves one goroutine blocked for ever and one spinning, and goes on with ending.
func leakThen(ending func()) func() {
	return func() {
		runtime.GOMAXPROCS(4)
		debug.SetGCPercent(-1)
		never := make(chan int)
		tellAddress("never", never)
		go func() {
			tellGoroutine("leaked")
			never <- 1
		}()
		for dump := make([]byte, 1<<16); !bytes.Contains(dump[:runtime.Stack(dump, true)], []byte("[chan send")); {
			time.Sleep(time.Millisecond)
		}
		spinning := make(chan bool, 1)
		go func() {
			spinning <- true
			spinInRegister(math.Pi, 1)
		}()
		<-spinning
		ending()
	}
}

//go:noinline
func spinInRegister(value, one float64) {
	for value != 0 {
		value *= one
	}
}

// crash dumps core into the directory FACTS.cores, if the host lets it.
func crash() {
	var limit syscall.Rlimit
	syscall.Getrlimit(syscall.RLIMIT_CORE, &limit)
	limit.Cur = limit.Max
	syscall.Setrlimit(syscall.RLIMIT_CORE, &limit)
	if err := os.Chdir(os.Args[1] + ".cores"); err != nil {
		panic(err)
	}
	debug.SetTraceback("crash")
	os.Stderr.Close()
	panic("the end")
}

// straggle returns at once. Its goroutine answers SIGUSR1, and panics on SIGUSR2.
func straggle() {
	runtime.GOMAXPROCS(4)
	debug.SetGCPercent(-1)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGUSR2)
	go func() {
		for <-signals == syscall.SIGUSR1 {
			tell("answered", 1)
		}
		os.Stderr.Close()
		panic("too late")
	}()
}

// turnover collects garbage, ends threads and starts a program, and returns COUNT microseconds later.
func turnover() {
	runtime.GOMAXPROCS(4)
	go func() {
		for {
			runtime.GC()
		}
	}()
	go spinInRegister(1, 1)
	go func() {
		for {
			ended := make(chan bool)
			go func() {
				runtime.LockOSThread()
				close(ended)
			}()
			<-ended
		}
	}()
	if err := exec.Command("grep", "-q", "^TracerPid:.0$", "/proc/self/status").Run(); err != nil {
		panic(err)
	}
	time.Sleep(time.Duration(count) * time.Microsecond)
}
