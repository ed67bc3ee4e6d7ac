// Reflection copies a struct with an unexported channel into a map.
package main

import (
	"reflect"
	"time"
)

type job struct{ done chan int }

//go:noinline
func owner(c chan int, j *job, jobs map[string]job) {
	time.Sleep(2 * time.Second)
	j.done = c
	reflect.ValueOf(jobs).SetMapIndex(reflect.ValueOf("a"), reflect.ValueOf(j).Elem())
	close(jobs["a"].done)
}

//go:noinline
func start() {
	c := make(chan int)
	go owner(c, new(job), map[string]job{})
	go func() {
		<-c
		println("released: reflect_copy_into_map")
	}()
}

func main() {
	start()
	time.Sleep(2300 * time.Millisecond)
}
