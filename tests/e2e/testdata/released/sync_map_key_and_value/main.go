// The release needs both a key and its value from a sync.Map's Range.
package main

import (
	"sync"
	"time"
)

type client struct{ wanted bool }

var subscribers sync.Map

//go:noinline
func start() {
	c := make(chan int)
	subscribers.Store(&client{true}, c)
	go func() {
		time.Sleep(2 * time.Second)
		subscribers.Range(func(key, value any) bool {
			if key.(*client).wanted {
				close(value.(chan int))
			}
			return true
		})
	}()
	go func() {
		<-c
		println("released: sync_map_key_and_value")
	}()
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
