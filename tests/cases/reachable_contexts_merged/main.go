// Every search has its own context. The first one's caller takes one hit and forgets to cancel, so its scanner is stuck.
// Later searches come from the same code, stay in the same list, and are cancelled.
package main

import (
	"context"
	"time"
)

type search struct {
	hits   chan int
	ctx    context.Context
	cancel context.CancelFunc
}

var searches []*search

func begin() *search {
	ctx, cancel := context.WithCancel(context.Background())
	s := &search{make(chan int), ctx, cancel}
	searches = append(searches, s)
	go s.scan()
	return s
}

func (s *search) scan() {
	for hit := 0; ; hit++ {
		select { // want: partial-deadlock
		case s.hits <- hit:
		case <-s.ctx.Done():
			return
		}
	}
}

func main() {
	<-begin().hits
	for range 8 {
		s := begin()
		<-s.hits
		time.Sleep(500 * time.Millisecond)
		s.cancel()
	}
}
