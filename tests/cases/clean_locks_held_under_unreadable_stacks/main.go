// Each lock's holder has a stack too deep to be read, in code that no plain call leads to. All unlock at 3 s.
package main

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"
)

var (
	end                                        = time.Now().Add(3 * time.Second)
	byPanic, byExit, byTimer, byContext, byEnd sync.Mutex
	held                                       sync.WaitGroup
)

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		time.Sleep(time.Until(end))
		return 0
	}
	return descend(depth-1) + 1
}

func linger() {
	held.Done()
	descend(70_000)
}

func panicking() {
	defer func() {
		_ = recover()
		byPanic.Lock()
		linger()
		byPanic.Unlock()
	}()
	panic("on purpose")
}

func exiting() {
	defer func() {
		byExit.Lock()
		defer byExit.Unlock()
		linger()
	}()
	for {
		runtime.Goexit()
	}
}

func main() {
	held.Add(5)
	go panicking()
	go exiting()
	time.AfterFunc(0, func() {
		byTimer.Lock()
		linger()
		byTimer.Unlock()
	})
	ctx, cancel := context.WithCancel(context.Background())
	context.AfterFunc(ctx, func() {
		byContext.Lock()
		linger()
		byContext.Unlock()
	})
	cancel()
	runtime.SetFinalizer(new([64]byte), func(*[64]byte) {
		byEnd.Lock()
		linger()
		byEnd.Unlock()
	})
	runtime.GC()
	held.Wait()
	go func() { byPanic.Lock(); fmt.Println("released: after a panic"); byPanic.Unlock() }()
	go func() { byExit.Lock(); fmt.Println("released: after Goexit"); byExit.Unlock() }()
	go func() { byTimer.Lock(); fmt.Println("released: by a timer"); byTimer.Unlock() }()
	go func() { byContext.Lock(); fmt.Println("released: by a context"); byContext.Unlock() }()
	go func() { byEnd.Lock(); fmt.Println("released: by a finalizer"); byEnd.Unlock() }()
	time.Sleep(time.Until(end) + time.Second)
}
