// The object is an element of a slice whose type reflection made.
package main

import (
	"reflect"
	"time"
)

type job struct{ done chan int }

//go:noinline
func newJob() *job {
	all := reflect.MakeSlice(reflect.SliceOf(reflect.TypeOf(job{})), 8, 8)
	return all.Index(3).Addr().Interface().(*job)
}

//go:noinline
func owner(j *job) {
	time.Sleep(2 * time.Second)
	close(j.done)
}

//go:noinline
func start() {
	c := make(chan int)
	j := newJob()
	j.done = c
	go owner(j)
	go func() {
		<-c
		println("released: element_of_made_slice")
	}()
}

func main() {
	start()
	time.Sleep(2300 * time.Millisecond)
}
