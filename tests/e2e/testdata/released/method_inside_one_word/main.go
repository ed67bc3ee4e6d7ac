// fmt calls a method of a struct inside another, both of one word.
package main

import (
	"fmt"
	"time"
)

type ticket struct{ done chan int }

func (t ticket) String() string { close(t.done); return "ticket" }

type report struct{ Ticket ticket }

//go:noinline
func owner(c chan int) {
	time.Sleep(2 * time.Second)
	_ = fmt.Sprint(report{ticket{c}})
}

//go:noinline
func start() {
	c := make(chan int)
	go owner(c)
	go func() {
		<-c
		println("released: method_inside_one_word")
	}()
}

func main() {
	start()
	time.Sleep(2300 * time.Millisecond)
}
