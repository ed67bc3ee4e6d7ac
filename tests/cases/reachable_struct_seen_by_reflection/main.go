// An oven's baker takes one tray and leaves, so the second tray is stuck. Main keeps formatting and encoding the oven,
// which operates on none of its channels, and uses reflection to send and receive on a channel of another type.
package main

import (
	"encoding/json"
	"fmt"
	"reflect"
	"time"
)

type oven struct {
	Degrees int
	Trays   chan int `json:"-"`
}

func (o *oven) push(tray int) {
	o.Trays <- tray // want: partial-deadlock
}

func main() {
	o := &oven{220, make(chan int)}
	go func() { <-o.Trays }()
	o.push(1)
	go o.push(2)
	journal := reflect.ValueOf(make(chan string, 1))
	for range 8 {
		time.Sleep(500 * time.Millisecond)
		encoded, _ := json.Marshal(o)
		journal.Send(reflect.ValueOf(fmt.Sprintf("%v is %s", o, encoded)))
		entry, _ := journal.Recv()
		fmt.Println(entry)
	}
}
