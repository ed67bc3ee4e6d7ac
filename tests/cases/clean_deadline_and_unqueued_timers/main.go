//go:build go1.23

//go:debug asynctimerchan=0

// With the timers of Go 1.23, main waits on a stopped timer that only a chain of callbacks can reset.
// Nothing is stuck: at 3 s a deadline cancels a child context, whose AfterFunc resets the timer through a Once.
package main

import (
	"context"
	"fmt"
	"sync"
	"time"
)

func main() {
	parent, cancelParent := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancelParent()
	child, cancelChild := context.WithCancel(parent)
	defer cancelChild()
	go func() {
		<-child.Done()
		fmt.Println("released: child")
	}()

	alarm := time.NewTimer(time.Hour)
	alarm.Stop()
	context.AfterFunc(child, sync.OnceFunc(func() { alarm.Reset(time.Millisecond) }))
	<-alarm.C
	fmt.Println("released: alarm")
	<-time.After(time.Second)
}
