// A go statement keeps its large argument behind a pointer.
package main

import "time"

type baton struct {
	notes [20]int
	done  chan int
}

//go:noinline
func relay(b baton, until time.Time) {
	if time.Now().After(until) {
		close(b.done)
		return
	}
	go relay(b, until)
}

//go:noinline
func start() {
	c := make(chan int)
	go relay(baton{done: c}, time.Now().Add(2*time.Second))
	go func() {
		<-c
		println("released: large_go_argument")
	}()
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
