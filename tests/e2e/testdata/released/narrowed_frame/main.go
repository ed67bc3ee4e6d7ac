// A frame that holds nothing of interest still knows a global's address.
package main

import "time"

type server struct{ done chan int }

var first, second server

type other struct{ wake chan int }

//go:noinline
func use(o *other) { close(o.wake) }

//go:noinline
func owner(o *other) {
	s := &first
	choose := func() { s = &second }
	choose()
	time.Sleep(2 * time.Second)
	use(o)
	close(s.done)
}

//go:noinline
func start() {
	c := make(chan int)
	second.done = c
	o := &other{make(chan int)}
	go func(wake chan int) {
		select {
		case <-wake:
		case <-time.After(time.Minute):
		}
	}(o.wake)
	go owner(o)
	go func() {
		<-c
		println("released: narrowed_frame")
	}()
}

func main() {
	start()
	time.Sleep(2300 * time.Millisecond)
}
