// encoding/json calls the method that releases the waiter, to decode.
package main

import (
	"encoding/json"
	"time"
)

type inbox struct{ got chan int }

func (l *inbox) UnmarshalJSON([]byte) error {
	close(l.got)
	return nil
}

//go:noinline
func fetch(l *inbox) {
	time.Sleep(2 * time.Second)
	json.Unmarshal([]byte("1"), l)
}

//go:noinline
func start() {
	c := make(chan int)
	go fetch(&inbox{c})
	go func() {
		<-c
		println("released: json_unmarshal_method")
	}()
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
