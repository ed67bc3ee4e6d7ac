// Channels are left in an atomic.Value, an atomic.Pointer, a sync.Map, a sync.Pool and a context.
// Nothing is stuck: at 3 s main takes each one out again and closes it.
package main

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

var (
	value   atomic.Value
	pointer atomic.Pointer[chan int16]
	table   sync.Map
	pool    sync.Pool
)

type key struct{}

func store() context.Context {
	a, b, c, d, e := make(chan int8), make(chan int16), make(chan int32), make(chan int64), make(chan uint8)
	go func() { fmt.Println("released: value", <-a) }()
	go func() { fmt.Println("released: pointer", <-b) }()
	go func() { fmt.Println("released: map", <-c) }()
	go func() { fmt.Println("released: pool", <-d) }()
	go func() { fmt.Println("released: context", <-e) }()
	value.Store(a)
	pointer.Store(&b)
	table.Store("c", c)
	// The first copy is private to this processor; main finds the second wherever it wakes.
	pool.Put(d)
	pool.Put(d)
	return context.WithValue(context.Background(), key{}, e)
}

func main() {
	ctx := store()
	time.Sleep(3 * time.Second)
	close(value.Load().(chan int8))
	close(*pointer.Swap(nil))
	table.Range(func(_, c any) bool {
		close(c.(chan int32))
		return true
	})
	close(pool.Get().(chan int64))
	close(ctx.Value(key{}).(chan uint8))
	time.Sleep(time.Second)
}
