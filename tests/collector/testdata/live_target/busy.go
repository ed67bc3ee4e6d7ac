package main

import (
	"os"
	"os/signal"
	"runtime"
	"runtime/pprof"
	"sync"
	"syscall"
	"time"
)

func init() {
	scenes["busy"] = busy
	scenes["profile"] = profile
	scenes["echo"] = echo
	scenes["exec"] = replace
}

// In busy, nothing is ever deadlocked: of each "-a" and "-b" pair, at least one can always run.
func busy() {
	there, back := make(chan int), make(chan int)
	start("channel-a", func() {
		for {
			there <- 1
			<-back
		}
	})
	start("channel-b", func() {
		for {
			select {
			case <-there:
				back <- 1
			case <-make(chan int):
			}
		}
	})

	var mutex sync.Mutex
	cond := sync.NewCond(new(sync.Mutex))
	turn := 0
	for i, side := range []string{"-a", "-b"} {
		mine := i
		start("mutex"+side, func() {
			for {
				mutex.Lock()
				runtime.Gosched()
				mutex.Unlock()
			}
		})
		start("cond"+side, func() {
			for cond.L.Lock(); ; cond.Broadcast() {
				for turn != mine {
					cond.Wait()
				}
				turn = 1 - mine
			}
		})
	}

	start("timer", func() {
		for {
			<-time.After(time.Microsecond)
		}
	})
	start("spinner", spinForever)
	start("clock", watchClock)
	start("grower", grow)
	linger()
}

//go:noinline
func spinForever() {
	for {
	}
}

//go:noinline
func watchClock() {
	for {
		time.Now()
	}
}

// grow moves its stack, recovers from panics and starts goroutines.
//
//go:noinline
func grow() {
	for {
		func() {
			defer func() { recover() }()
			descend(300, func() { dereference(nil) })
		}()
		var group sync.WaitGroup
		group.Add(1)
		go group.Done()
		group.Wait()
		runtime.GC()
	}
}

// profile writes a CPU profile of goroutines that block all the time, in place of any facts.
func profile() {
	if err := pprof.StartCPUProfile(facts); err != nil {
		panic(err)
	}
	defer pprof.StopCPUProfile()
	for i := 0; i < 1000000; i++ {
		c := make(chan int)
		go func() { c <- <-c }()
		c <- i
		<-c
	}
}

// echo counts each SIGUSR1, passing it through channels that are always in use, and exits on SIGTERM.
func echo() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGTERM)
	numbers := make(chan uint64)
	go func() {
		for number := uint64(0); ; number++ {
			numbers <- number
		}
	}()
	tell("ready", 1)
	deadline := time.After(10 * time.Minute)
	for expected, echoes := uint64(0), uint64(0); ; {
		select {
		case number := <-numbers:
			if number != expected {
				panic("a message was damaged")
			}
			expected++
		case received := <-signals:
			if received == syscall.SIGTERM {
				os.Exit(7)
			}
			echoes++
			tell("echoes", echoes)
		case <-deadline:
			return
		}
	}
}

// replace becomes another program on SIGUSR1, from a thread other than the first.
func replace() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	go func() {
		<-signals
		panic(syscall.Exec(os.Args[0], []string{os.Args[0], os.Args[1], "echo"}, nil))
	}()
	tell("waiting", 1)
	time.Sleep(10 * time.Minute)
}
