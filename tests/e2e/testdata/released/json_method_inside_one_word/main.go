// encoding/json calls a method of a struct inside another, both of one word.
package main

import (
	"encoding/json"
	"time"
)

type state struct {
	name string
	done chan int
}
type lazy struct{ s *state }

func (l lazy) MarshalJSON() ([]byte, error) { close(l.s.done); return []byte("1"), nil }

//go:noinline
func owner(s *state) {
	time.Sleep(2 * time.Second)
	json.Marshal(struct{ Value lazy }{lazy{s}})
}

//go:noinline
func start() {
	c := make(chan int)
	go owner(&state{"a", c})
	go func() {
		<-c
		println("released: json_method_inside_one_word")
	}()
}

func main() {
	start()
	time.Sleep(2300 * time.Millisecond)
}
