package main

import (
	"os"
	"runtime"
	"sync"
	"time"
)

func init() {
	scenes["waits"] = waits
	scenes["idle"] = linger
	scenes["crowd"] = crowd
	scenes["deep"] = deep
	scenes["unstarted"] = unstarted
}

// start runs wait on a goroutine whose id is told under name.
func start(name string, wait func()) {
	told := make(chan bool)
	go func() {
		tellGoroutine(name)
		close(told)
		wait()
	}()
	<-told
}

func waits() {
	channelWaits()
	syncWaits()
	outsideWaits()
	linger()
}

func channelWaits() {
	full, empty := make(chan int, 1), make(chan int)
	var none chan int
	full <- 1
	tellAddress("full", full)
	tellAddress("empty", empty)
	start("send", func() { full <- 2 })
	start("receive", func() { <-empty })
	for _, name := range []string{"select", "second-select"} {
		start(name, func() {
			select {
			case full <- 3:
			case <-empty:
			case <-none:
			}
		})
	}
	start("nil-send", func() { none <- 1 })
	start("nil-receive", func() { <-none })
	start("nil-select", func() {
		select {
		case <-none:
		case none <- 1:
		}
	})
	start("empty-select", func() { select {} })
	stopped := time.NewTimer(time.Hour)
	stopped.Stop()
	start("stopped-timer", func() { <-stopped.C })
}

func syncWaits() {
	var mutex sync.Mutex
	var written, read sync.RWMutex
	var group sync.WaitGroup
	cond := sync.NewCond(new(sync.Mutex))
	mutex.Lock()
	written.Lock()
	read.RLock()
	group.Add(1)
	tellAddress("mutex", &mutex)
	tellAddress("written", &written)
	tellAddress("read", &read)
	tellAddress("group", &group)
	tellAddress("cond", cond)
	start("lock", mutex.Lock)
	start("second-lock", mutex.Lock)
	start("read-lock", written.RLock)
	start("write-lock", read.Lock)
	start("group-wait", group.Wait)
	for _, name := range []string{"cond-wait", "second-cond-wait"} {
		start(name, func() {
			cond.L.Lock()
			cond.Wait()
		})
	}
}

func outsideWaits() {
	start("sleep", func() { time.Sleep(time.Hour) })
	start("timer", func() { <-time.After(time.Hour) })
	start("ticker", func() {
		select {
		case <-time.NewTicker(time.Hour).C:
		case <-make(chan int):
		}
	})
	reader, writer, _ := os.Pipe()
	// The second reader waits on the descriptor's semaphore, which is no lock of the program's.
	for _, name := range []string{"pipe", "second-pipe"} {
		start(name, func() {
			reader.Read(make([]byte, 1))
			runtime.KeepAlive(writer)
		})
	}
	entered := make(chan bool)
	runtime.SetFinalizer(new([64]byte), func(*[64]byte) {
		tellGoroutine("finalizer")
		close(entered)
		<-make(chan int)
	})
	runtime.GC()
	<-entered
}

func crowd() {
	shared := make(chan int)
	var mutex sync.Mutex
	mutex.Lock()
	for i := 0; i < count/4; i++ {
		go func() { <-shared }()
		go func() { make(chan int) <- 1 }()
		go func() {
			select {
			case <-shared:
			case make(chan int) <- 1:
			}
		}()
		go mutex.Lock()
	}
	linger()
}

//go:noinline
func descend(depth int, bottom func()) {
	if depth == 0 {
		bottom()
		return
	}
	descend(depth-1, bottom)
}

func deep() {
	stuck := func() { <-make(chan int) }
	start("deep", func() { descend(5000, stuck) })
	start("bottomless", func() { descend(100000, stuck) })
	start("panicking", func() {
		defer stuck()
		dereference(nil)
	})
	linger()
}

//go:noinline
func dereference(pointer *int) int { return *pointer }

func neverStarts() {}

// With one processor and no preemption, the new goroutine stays in the run queue.
func unstarted() {
	runtime.GOMAXPROCS(1)
	go neverStarts()
	for {
	}
}
