// A value in an unexported field is returned to reflect.Value.Call.
package main

import (
	"reflect"
	"time"
)

type finisher interface{ finish() }
type job struct {
	id   int
	done chan int
}

func (j job) finish() { close(j.done) }

type entry struct {
	id   int
	task finisher
}

var done chan int

//go:noinline
func next() entry { return entry{1, job{1, done}} }

//go:noinline
func owner() {
	time.Sleep(2 * time.Second)
	reflect.ValueOf(next).Call(nil)[0].Interface().(entry).task.finish()
}

//go:noinline
func start() {
	c := make(chan int)
	done = c
	go owner()
	go func() {
		<-c
		println("released: hidden_value_from_reflect_call")
	}()
}

func main() {
	start()
	time.Sleep(2300 * time.Millisecond)
}
