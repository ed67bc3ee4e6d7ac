// A search's caller takes one hit and never cancels it.
// Nothing is stuck: beyond a context that only holds a value, its ancestor is a request's, which main cancels at 3 s.
package main

import (
	"context"
	"fmt"
	"time"
)

type userKey struct{}

type search struct {
	hits   chan int
	ctx    context.Context
	cancel context.CancelFunc
}

func begin(request context.Context) *search {
	ctx, cancel := context.WithCancel(context.WithValue(request, userKey{}, "guest"))
	s := &search{make(chan int), ctx, cancel}
	go s.scan()
	return s
}

func (s *search) scan() {
	for hit := 0; ; hit++ {
		select {
		case s.hits <- hit:
		case <-s.ctx.Done():
			fmt.Println("released: scanner")
			return
		}
	}
}

func main() {
	request, hangUp := context.WithCancel(context.Background())
	<-begin(request).hits
	time.Sleep(3 * time.Second)
	hangUp()
	time.Sleep(time.Second)
}
