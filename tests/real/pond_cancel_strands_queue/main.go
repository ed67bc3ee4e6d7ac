// The workers of a pond pool exit when its context is cancelled, without emptying the queue. StopAndWait still counts
// the queued tasks, which nothing will run.
package main

import (
	"context"
	"time"

	"github.com/alitto/pond"

	"service"
)

const backlog = 64

type thumbnails struct {
	pool  *pond.WorkerPool
	abort context.CancelFunc
}

func open() service.Instance {
	ctx, abort := context.WithCancel(context.Background())
	return &thumbnails{pond.New(2, backlog, pond.Context(ctx)), abort}
}

func (t *thumbnails) Work() {
	done := make(chan struct{})
	if t.pool.TrySubmit(func() { close(done) }) {
		<-done
	}
}

// Break aborts a batch that has barely started, and waits for the pool to wind down.
func (t *thumbnails) Break() {
	for range backlog {
		t.pool.Submit(func() { time.Sleep(50 * time.Millisecond) })
	}
	t.abort()
	t.pool.StopAndWait()
}

func (t *thumbnails) Close() { t.pool.StopAndWait() }

func main() { service.Run(open) }
