// An unexported field is stored together with one that fmt can reach.
package main

import (
	"fmt"
	"time"
)

type finisher interface{ finish() }
type job struct {
	id   int
	done chan int
}

func (j job) finish() { close(j.done) }

type entry struct {
	Note any
	task finisher
}

//go:noinline
func fill(e *entry, from entry) { *e = from }

//go:noinline
func owner(c chan int, e *entry) {
	_ = fmt.Sprint(e)
	time.Sleep(2 * time.Second)
	fill(e, entry{"note", job{1, c}})
	e.task.finish()
}

//go:noinline
func start() {
	c := make(chan int)
	go owner(c, new(entry))
	go func() {
		<-c
		println("released: hidden_value_beside_exported")
	}()
}

func main() {
	start()
	time.Sleep(2300 * time.Millisecond)
}
