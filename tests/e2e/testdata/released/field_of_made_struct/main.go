// The object is a field of a struct whose type reflection made.
package main

import (
	"reflect"
	"time"
)

type job struct{ done chan int }

//go:noinline
func newJob() *job {
	whole := reflect.StructOf([]reflect.StructField{
		{Name: "Header", Type: reflect.TypeOf([40]byte{})},
		{Name: "Job", Type: reflect.TypeOf(job{})},
	})
	return reflect.New(whole).Elem().Field(1).Addr().Interface().(*job)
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
		println("released: field_of_made_struct")
	}()
}

func main() {
	start()
	time.Sleep(2300 * time.Millisecond)
}
