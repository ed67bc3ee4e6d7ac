package main

import (
	"context"
	"reflect"
	"runtime"
	"runtime/pprof"
	"strconv"
	"sync"
	"syscall"
	"time"
	"unsafe"
)

// In these scenes, each goroutine whose name begins with "held-" waits on a channel that something live holds in one
// way only. Nothing can release those that begin with "lost-".
func init() {
	scenes["holders"] = func() {
		for _, place := range append(morePlaces, inVariables, inStacks, inRuntime, nowhere, inQueues) {
			place()
		}
		linger()
	}
	scenes["unmapped"] = inUnmappedFrames
	scenes["details"] = details
	scenes["integers"] = inIntegers
}

var morePlaces []func() // Those that need a newer Go, or cgo.

type box struct {
	padding [5]int
	channel chan int
}

var (
	global    chan int
	interior  *int
	large     []chan int
	buffered  = make(chan chan int, 1)
	offered   = make(chan chan int)
	shared    = make(chan *int)
	asInteger uintptr
	inInteger *[2]uintptr
)

// awaited returns a new channel, on which a goroutine of that name waits.
//
//go:noinline
func awaited(name string) chan int {
	channel := make(chan int)
	start(name, func() { <-channel })
	return channel
}

func addressOf(channel chan int) uintptr { return *(*uintptr)(unsafe.Pointer(&channel)) }

//go:noinline
func doze() { time.Sleep(time.Hour) }

func inVariables() {
	global = awaited("held-by-global")
	interior = &(&box{channel: awaited("held-by-interior-pointer")}).padding[3]
	large = make([]chan int, 100_000)
	large[len(large)-1] = awaited("held-by-large-object")
	buffered <- awaited("held-by-channel-buffer")
	asInteger = addressOf(awaited("held-by-integer-variable"))
	inInteger = &[2]uintptr{1: addressOf(awaited("held-by-integer-in-small-object"))}
	go func() { offered <- awaited("held-by-blocked-sender") }()
}

var (
	ring, hugeRing []uintptr
	table          [1 << 19]uintptr
	tokens         = make(chan uintptr, 16)
)

//go:noinline
func hiddenAddress(name string) uintptr { return addressOf(awaited(name)) }

//go:noinline
func useLater(address uintptr) {
	doze()
	println(address)
}

func inIntegers() {
	ring, hugeRing = make([]uintptr, 64), make([]uintptr, 1<<21)
	ring[63] = hiddenAddress("held-by-integer-in-slice")
	hugeRing[len(hugeRing)-1] = hiddenAddress("held-by-integer-in-huge-slice")
	table[len(table)-1] = hiddenAddress("held-by-integer-in-huge-variable")
	tokens <- hiddenAddress("held-by-integer-in-channel-buffer")
	go func() {
		address := hiddenAddress("held-by-integer-in-frame")
		doze()
		println(address)
	}()
	go func() { useLater(hiddenAddress("held-by-integer-argument")) }()
	go func() {
		address := hiddenAddress("lost-though-once-in-frame")
		runtime.Gosched()
		asInteger = address & 1
		doze()
	}()
	start("lost-with-its-own-slice", func() {
		own := make([]uintptr, 1<<21)
		own[7] = hiddenAddress("lost-in-slice-of-lost-goroutine")
		<-make(chan int)
		runtime.KeepAlive(own)
	})
	linger()
}

//go:noinline
func closeLater(through **box) {
	doze()
	close((*through).channel)
}

//go:noinline
func holdDeep(levels int) {
	if levels == 0 {
		doze()
		return
	}
	holdDeep(levels - 1)
}

func inStacks() {
	go func() {
		channel := awaited("held-by-deep-frame")
		holdDeep(1000)
		close(channel)
	}()
	go func() {
		inner := &box{channel: awaited("held-by-stack-object")}
		closeLater(&inner)
	}()
	go func() {
		defer close(awaited("held-by-open-coded-defer"))
		doze()
	}()
	go func() {
		defer close(awaited("held-by-stack-defer"))
		for i := 0; i <= count; i++ {
			defer close(awaited("held-by-heap-defer"))
		}
		doze()
	}()
	go func() {
		defer func() {
			doze()
			close(recover().(chan int))
		}()
		panic(awaited("held-by-panic"))
	}()
	go func() {
		channel := awaited("held-by-system-call")
		for left := (syscall.Timespec{Sec: 600}); syscall.Nanosleep(&left, &left) != nil; {
		}
		close(channel)
	}()
}

// These frames have no stack map, so their stale words count too, and would hold by chance what another scene has lost.
func inUnmappedFrames() {
	go func() {
		channel := awaited("held-by-faulting-frame")
		defer func() { recover(); close(channel) }()
		defer doze()
		var missing *int
		*missing = 1
	}()
	go func() {
		var made func(box)
		reflect.ValueOf(&made).Elem().Set(reflect.MakeFunc(reflect.TypeOf(made), func(in []reflect.Value) []reflect.Value {
			doze()
			close(in[0].Interface().(box).channel)
			return nil
		}))
		made(box{channel: awaited("held-by-reflected-call")})
	}()
	linger()
}

var finalized *box

func inRuntime() {
	timed, captured := awaited("held-by-timer"), awaited("held-by-finalizer-closure")
	time.AfterFunc(time.Hour, func() { close(timed) })
	finalized = new(box)
	runtime.SetFinalizer(finalized, func(*box) { close(captured) })
}

var beforeLastCollection []func()

// inQueues keeps the goroutine that runs finalizers busy, and leaves more of them behind it. No collection follows.
func inQueues() {
	busy := make(chan bool)
	runtime.SetFinalizer(new(box), func(*box) { close(busy); doze() })
	runtime.GC()
	<-busy
	release := func(dead *box) { close(dead.channel) }
	runtime.SetFinalizer(&box{channel: awaited("held-by-queued-finalizer")}, release)
	for _, step := range beforeLastCollection {
		step()
	}
	runtime.GC()
	runtime.SetFinalizer(&box{channel: awaited("held-by-finalized-object")}, release)
}

//go:noinline
func glance(*box) {}

func nowhere() {
	awaited("lost-channel")
	go func() {
		channel := awaited("lost-in-dead-slot")
		runtime.Gosched()
		runtime.KeepAlive(channel)
		doze()
	}()
	go func() {
		dead := box{channel: awaited("lost-in-dead-stack-object")}
		glance(&dead)
		doze()
	}()
	start("lost-holder", func() {
		channel := awaited("lost-behind-holder")
		<-make(chan int)
		close(channel)
	})
	start("lost-with-own-defer", func() {
		channel := make(chan int)
		for i := 0; i <= count; i++ {
			defer close(channel)
		}
		<-channel
	})
	// The runtime's records lead from the shared channel to this goroutine's other one.
	start("held-select", func() {
		select {
		case <-shared:
		case <-make(chan *int):
		}
	})

	locks := new(struct {
		mutex         sync.Mutex
		written, read sync.RWMutex
		group         sync.WaitGroup
	})
	locks.mutex.Lock()
	locks.written.Lock()
	locks.read.RLock()
	locks.group.Add(1)
	start("lost-lock", locks.mutex.Lock)
	start("lost-read-lock", locks.written.RLock)
	start("lost-write-lock", locks.read.Lock)
	start("lost-wait-group", locks.group.Wait)
	start("lost-cond", func() {
		cond := sync.NewCond(new(sync.Mutex))
		cond.L.Lock()
		cond.Wait()
	})
}

func details() {
	var labels []string
	for i := 0; i < count; i++ {
		labels = append(labels, "key"+strconv.Itoa(100+i), "välue"+strconv.Itoa(i))
	}
	pprof.Do(context.Background(), pprof.Labels(labels...), func(context.Context) { awaited("labelled") })
	start("hoarder", func() {
		hoard := make([]byte, 5<<20+count)
		<-make(chan int)
		runtime.KeepAlive(unsafe.SliceData(hoard))
	})
	start("sleeper", doze)
	time.Sleep(50 * time.Millisecond)
	runtime.GC()
	linger()
}
