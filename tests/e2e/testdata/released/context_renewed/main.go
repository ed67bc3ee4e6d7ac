// An embedded context is replaced between Done and Err.
package main

import (
	"context"
	"time"
)

type session struct{ context.Context }

//go:noinline
func owner(ctx context.Context, renew func(), c, other chan int) {
	time.Sleep(2 * time.Second)
	select {
	case <-ctx.Done():
		renew()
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
	s := &session{ctx}
	go owner(s, func() { s.Context = context.Background() }, c, make(chan int))
	go func() {
		<-c
		println("released: context_renewed")
	}()
}

func main() {
	start()
	time.Sleep(2300 * time.Millisecond)
}
