// The release is deferred in the body of a loop over a function.
//go:build go1.23

package main

import "time"

func once(c chan int) func(func(chan int) bool) {
	return func(yield func(chan int) bool) { yield(c) }
}

//go:noinline
func closeAll(c chan int) {
	for each := range once(c) {
		defer close(each)
	}
	time.Sleep(2 * time.Second)
}

//go:noinline
func start() {
	c := make(chan int)
	go closeAll(c)
	go func() {
		<-c
		println("released: deferred_in_loop_body")
	}()
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
