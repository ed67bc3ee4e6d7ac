// A context's Done and Err are promoted from different fields.
package main

import (
	"context"
	"time"
)

type ending interface{ Done() <-chan struct{} }
type rest interface {
	Deadline() (time.Time, bool)
	Err() error
	Value(any) any
}
type mixed struct {
	ending
	rest
}

//go:noinline
func owner(ctx context.Context, c, other chan int) {
	time.Sleep(2 * time.Second)
	select {
	case <-ctx.Done():
		if ctx.Err() == nil {
			close(c)
		}
	case <-other:
	}
}

//go:noinline
func start() {
	c := make(chan int)
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	go owner(mixed{ctx, context.Background()}, c, make(chan int))
	go func() {
		<-c
		println("released: context_of_two_parts")
	}()
}

func main() {
	start()
	time.Sleep(2300 * time.Millisecond)
}
