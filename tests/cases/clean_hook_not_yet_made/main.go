// A lift's hook is nil, and no closure or method value that would open its doors exists.
// Nothing is stuck: at 3 s a generic function makes one from an interface, and the polling controller calls it.
package main

import (
	"fmt"
	"sync/atomic"
	"time"
)

type opener interface{ open() }

type doors struct{ opened chan struct{} }

func (d doors) open() { close(d.opened) }

var onArrival atomic.Pointer[func()]

func wire[T opener](part T) {
	hook := part.open
	onArrival.Store(&hook)
}

func control() {
	for onArrival.Load() == nil {
		time.Sleep(50 * time.Millisecond)
	}
	(*onArrival.Load())()
}

func main() {
	d := doors{make(chan struct{})}
	go control()
	go func() {
		<-d.opened
		fmt.Println("released: passenger")
	}()
	var part opener = struct{ opener }{d}
	time.Sleep(3 * time.Second)
	wire(part)
	time.Sleep(time.Second)
}
