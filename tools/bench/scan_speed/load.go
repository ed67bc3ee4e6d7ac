package main

import (
	"bufio"
	"fmt"
	"io"
	"math/rand"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"sync"
	"syscall"
	"time"
	"unsafe"
)

// A record points to the one before it, which keeps them all alive, and to three earlier ones at random.
type record struct {
	links   [4]*record
	payload [4]int64
}

var (
	newest *record
	kept   []chan int
	locks  []*sync.Mutex
)

func records(megabytes int) []*record {
	random := rand.New(rand.NewSource(1))
	all := []*record{{}}
	for len(all) < megabytes<<20/int(unsafe.Sizeof(record{})) {
		earlier := func() *record { return all[random.Intn(len(all))] }
		all = append(all, &record{links: [4]*record{all[len(all)-1], earlier(), earlier(), earlier()}})
	}
	return all
}

// crowd blocks goroutines in four ways. Nothing can release every second one of each kind.
func crowd(count int, hold func(int) *record) {
	for i := range count {
		held := hold(i)
		channel, lock := make(chan int), new(struct {
			sync.Mutex
			owner *int
		})
		lock.Lock()
		if i/4%2 == 0 {
			kept, locks = append(kept, channel), append(locks, &lock.Mutex)
		}
		go func() {
			switch i % 4 {
			case 0:
				channel <- i
			case 1:
				<-channel
			case 2:
				select {
				case <-channel:
				case make(chan int) <- i:
				}
			case 3:
				lock.Lock()
			}
			runtime.KeepAlive(held)
		}()
	}
}

// chain makes each goroutine wait for the one started after it, and returns the channel that would release them all.
func chain(count int) chan int {
	next := make(chan int)
	for range count {
		out, in := next, make(chan int)
		go func() { out <- <-in }()
		next = in
	}
	return next
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// serve builds a load, then takes Go's leak profile for each line of input and says how long that took.
func serve(shape, goroutines, megabytes string) {
	count, _ := strconv.Atoi(goroutines)
	size, _ := strconv.Atoi(megabytes)
	switch shape {
	case "global":
		all := records(size)
		newest = all[len(all)-1]
		crowd(count, func(int) *record { return nil })
	case "held":
		all := records(size)
		crowd(count, func(int) *record { return all[len(all)-1] })
	case "scattered":
		all := records(size)
		crowd(count, func(i int) *record { return all[len(all)-1-i*(len(all)/count)] })
	case "chain":
		kept = append(kept, chain(count/2))
		chain(count / 2)
	}
	// Goroutines get their turn before the second collection ends.
	runtime.GC()
	time.Sleep(time.Second)
	runtime.GC()
	fmt.Println("ready")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		start, used := time.Now(), processorTime()
		leaks := pprof.Lookup("goroutineleak")
		must(leaks.WriteTo(io.Discard, 0))
		fmt.Println(int64(time.Since(start)), int64(processorTime()-used), leaks.Count())
	}
}
