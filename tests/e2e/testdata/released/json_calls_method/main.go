// encoding/json calls the method that releases the waiter, to encode.
package main

import (
	"encoding/json"
	"time"
)

type letter struct{ sent chan int }

func (l *letter) MarshalJSON() ([]byte, error) {
	close(l.sent)
	return []byte("1"), nil
}

//go:noinline
func post(l *letter) {
	time.Sleep(2 * time.Second)
	json.Marshal(l)
}

//go:noinline
func start() {
	c := make(chan int)
	go post(&letter{c})
	go func() {
		<-c
		println("released: json_calls_method")
	}()
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
