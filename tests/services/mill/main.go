// Command mill never stops passing numbers through channels, and dies if one comes out wrong.
// It obeys its arguments, and then one order a line from its standard input, and confirms each.
package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const batch = 32

var rounds [2]atomic.Uint64

// grind does, with new channels and goroutines, each thing that is probed and is no fault.
func grind(first uint64) {
	numbers, squares, done := make(chan uint64), make(chan uint64, 4), make(chan bool)
	refused := make(chan bool)
	go func() {
		defer close(numbers)
		for n := range uint64(batch) {
			numbers <- first + n
		}
	}()
	go func() {
		defer func() { done <- recover() == "spent" }()
		for n := range numbers {
			squares <- n * n
		}
		panic("spent")
	}()
	for n := first; n < first+batch; n++ {
		select {
		case square := <-squares:
			require(square == n*n, "a square is wrong")
		case <-refused:
			require(false, "a select took a case that was not ready")
		}
	}
	require(<-done && len(squares) == 0, "a batch ended badly")
}

func require(holds bool, otherwise any) {
	if !holds {
		fmt.Fprintln(os.Stderr, "mill:", otherwise)
		os.Exit(9)
	}
}

// work returns once each line has done a whole round, and a collection has stopped and started every thread.
func work() {
	for line := range rounds {
		for goal := rounds[line].Load() + 2; rounds[line].Load() < goal; {
			time.Sleep(time.Millisecond)
		}
	}
	runtime.GC()
}

func hang() {
	<-make(chan int) // at: hang
}

func fault() {
	defer func() { _ = recover() }()
	closed := make(chan int)
	close(closed) // at: close
	closed <- 1   // at: send
}

func flood(count int) {
	slot := make(chan int, 1)
	for n := range count {
		slot <- n
		require(<-slot == n, "a buffered number is wrong")
	}
}

var gate = make(chan bool)

// crowd parks goroutines that memory alone cannot prove stuck, which make a snapshot long and large.
func crowd(count int) {
	for range count {
		go func() { <-gate }()
	}
}

func catchSignals() {
	caught := make(chan os.Signal, 16)
	signal.Notify(caught, syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2)
	go func() {
		for s := range caught {
			fmt.Println("caught:", s)
		}
	}()
}

// fork copies the address space, probes and all, which os/exec never does. The copy lasts as long as this process.
// It has no runtime, so it makes nothing but raw system calls.
//
//go:nosplit
func fork(pipe [2]int) uintptr {
	child, _, _ := syscall.RawSyscall(syscall.SYS_FORK, 0, 0, 0)
	if child == 0 {
		syscall.RawSyscall(syscall.SYS_CLOSE, uintptr(pipe[1]), 0, 0)
		syscall.RawSyscall(syscall.SYS_READ, uintptr(pipe[0]), 0, 1) // Nothing is written, so it needs no buffer.
		syscall.RawSyscall(syscall.SYS_EXIT_GROUP, 0, 0, 0)
	}
	return child
}

func obey(order string) {
	verb, operand, _ := strings.Cut(order, " ")
	number, _ := strconv.Atoi(operand)
	switch verb {
	case "work":
		work()
	case "hang":
		go hang()
	case "fault":
		fault()
	case "flood":
		flood(number)
	case "crowd":
		crowd(number)
	case "dismiss":
		close(gate)
	case "catch":
		catchSignals()
	case "stay":
		time.Sleep(time.Hour)
	case "spawn":
		output, err := exec.Command(os.Args[0], "hang", "fault", "work").CombinedOutput()
		require(err == nil, string(output))
	case "fork":
		var pipe [2]int
		require(syscall.Pipe2(pipe[:], syscall.O_CLOEXEC) == nil, "no pipe")
		fmt.Println("forked:", fork(pipe))
	case "exec":
		require(false, syscall.Exec(os.Args[0], []string{os.Args[0], "fault"}, os.Environ()))
	case "exit":
		os.Exit(number)
	default:
		require(false, "unknown order "+order)
	}
	fmt.Println("done:", order)
}

func main() {
	for line := range rounds {
		go func() {
			for {
				grind(rounds[line].Add(1) * batch)
				time.Sleep(time.Millisecond) // Several mills share a small machine.
			}
		}()
	}
	fmt.Println("ready")
	for _, order := range os.Args[1:] {
		obey(order)
	}
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		obey(orders.Text())
	}
}
