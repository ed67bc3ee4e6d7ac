// A pointer to a flag is stored in a struct that encoding/json then fills.
package main

import (
	"encoding/json"
	"time"
)

type server struct {
	busy bool
	done chan int
}

type form struct{ Flag *bool }

var shared = new(form)

//go:noinline
func clear(flag *bool) {
	time.Sleep(2 * time.Second)
	shared.Flag = flag
	json.Unmarshal([]byte(`{"Flag":false}`), shared)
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
	go clear(&s.busy)
	go finish(s)
	go func() {
		<-s.done
		println("released: flag_set_by_json")
	}()
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
