// errors.As finds an error that has nothing in it but a reflect.Value.
package main

import (
	"errors"
	"io"
	"reflect"
	"time"
)

type server struct{ done chan int }

type failure struct{ value reflect.Value }

func (*failure) Error() string { return "failure" }

func finish(err error) {
	var found *failure
	errors.As(err, &found)
	close(found.value.Interface().(*server).done)
}

//go:noinline
func start() {
	s := &server{make(chan int)}
	err := errors.Join(io.EOF, &failure{reflect.ValueOf(s)})
	time.AfterFunc(2*time.Second, func() { finish(err) })
	go func() {
		<-s.done
		println("released: reflect_value_in_error")
	}()
}

func main() {
	start()
	time.Sleep(2300 * time.Millisecond)
}
