// Command probe_load is the target of the probe benchmark.
//
// Usage: probe_load PAIRS RESULTS. At the start and on each SIGUSR1 it sends and receives PAIRS times on a buffered channel, and
// appends the nanoseconds of CPU time that this took to the file RESULTS.
package main

import (
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"unsafe"
)

// threadTime leaves out the time in which other programs had the processor.
func threadTime() int64 {
	const clockThreadCPUTime = 3
	var now syscall.Timespec
	syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clockThreadCPUTime, uintptr(unsafe.Pointer(&now)), 0)
	return now.Nano()
}

func main() {
	pairs, err := strconv.Atoi(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	results, err := os.OpenFile(os.Args[2], os.O_WRONLY, 0)
	if err != nil {
		log.Fatal(err)
	}
	runtime.LockOSThread()
	requests := make(chan os.Signal, 1)
	signal.Notify(requests, syscall.SIGUSR1)
	c := make(chan int, 1)
	for {
		start := threadTime()
		for i := 0; i < pairs; i++ {
			c <- i
			<-c
		}
		if _, err := fmt.Fprintln(results, threadTime()-start); err != nil {
			return
		}
		<-requests
	}
}
