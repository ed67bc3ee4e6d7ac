// Two goroutines start during initialisation and wait, while a variable's initialiser takes 3 s.
// Nothing is stuck: a later init releases one and main the other, though neither is on any stack yet.
package main

import (
	"fmt"
	"time"
)

var (
	configured = awaited("configuration")
	started    = awaited("start")
	settings   = loadSettings()
)

func awaited(what string) chan struct{} {
	c := make(chan struct{})
	go func() {
		<-c
		fmt.Println("released:", what)
	}()
	return c
}

func loadSettings() string {
	time.Sleep(3 * time.Second)
	return "defaults"
}

func init() { close(configured) }

func main() {
	fmt.Println("using", settings)
	close(started)
	time.Sleep(time.Second)
}
