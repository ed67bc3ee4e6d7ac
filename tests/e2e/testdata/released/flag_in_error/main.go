// errors.As finds an error that has nothing in it but a pointer to a flag.
package main

import (
	"errors"
	"io"
	"time"
)

type server struct {
	busy bool
	done chan int
}

type failure struct{ flag *bool }

func (*failure) Error() string { return "failure" }

//go:noinline
func clear(err error) {
	time.Sleep(2 * time.Second)
	var found *failure
	errors.As(err, &found)
	*found.flag = false
}

//go:noinline
func finish(s *server) {
	time.Sleep(2100 * time.Millisecond)
	if !s.busy {
		close(s.done)
	}
}

//go:noinline
func start() {
	s := &server{true, make(chan int)}
	go clear(errors.Join(io.EOF, &failure{&s.busy}))
	go finish(s)
	go func() {
		<-s.done
		println("released: flag_in_error")
	}()
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
