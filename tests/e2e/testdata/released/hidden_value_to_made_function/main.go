// A value in an unexported field is passed to a function that reflection made.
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

//go:noinline
func owner(c chan int, run func(entry)) {
	time.Sleep(2 * time.Second)
	run(entry{1, job{1, c}})
}

//go:noinline
func start() {
	c := make(chan int)
	var run func(entry)
	reflect.ValueOf(&run).Elem().Set(reflect.MakeFunc(reflect.TypeOf(run), func(in []reflect.Value) []reflect.Value {
		in[0].Interface().(entry).task.finish()
		return nil
	}))
	go owner(c, run)
	go func() {
		<-c
		println("released: hidden_value_to_made_function")
	}()
}

func main() {
	start()
	time.Sleep(2300 * time.Millisecond)
}
