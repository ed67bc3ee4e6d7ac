// The channel is closed through a variable whose address is taken only in a case for another system.
package main

import (
	"runtime"
	"time"
)

type job struct {
	id   int
	done chan int
}

//go:noinline
func slow() int { time.Sleep(2 * time.Second); return 1 }

//go:noinline
func adjust(j *job) { j.id++ }

//go:noinline
func owner(c chan int) {
	j := job{1, c}
	switch runtime.GOOS {
	case "windows":
		adjust(&j)
	}
	slow()
	close(j.done)
}

//go:noinline
func start() {
	c := make(chan int)
	go owner(c)
	go func() {
		<-c
		println("released: address_in_dead_case")
	}()
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
