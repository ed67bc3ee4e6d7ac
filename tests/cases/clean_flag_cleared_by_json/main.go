// An exporter is resumed only if its options say so, and no code of this program writes them.
// Nothing is stuck: at 3 s encoding/json does, through a pointer inside another struct.
package main

import (
	"encoding/json"
	"fmt"
	"time"
)

type options struct{ Paused bool }

type exporter struct {
	options options
	resume  chan struct{}
}

func main() {
	e := &exporter{options{Paused: true}, make(chan struct{})}
	file := struct{ Export *options }{&e.options}
	go func() {
		<-e.resume
		fmt.Println("released: exporter")
	}()
	time.Sleep(3 * time.Second)
	if err := json.Unmarshal([]byte(`{"Export": {"Paused": false}}`), &file); err != nil {
		panic(err)
	}
	if !e.options.Paused {
		close(e.resume)
	}
	time.Sleep(time.Second)
}
