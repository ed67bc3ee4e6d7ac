// One reading has two recorders, and main waits for both. A worker that never communicates runs on.
//
// classic: NNYY
// default: YNYY
package main

import (
	"fmt"
	"time"
)

func report(readings chan<- int) { readings <- 42 }

func record(readings <-chan int, done chan<- int) { done <- <-readings }

func hum() {
	for {
		fmt.Println("working")
		time.Sleep(time.Second)
	}
}

func main() {
	readings, done := make(chan int), make(chan int)
	go report(readings)
	go record(readings, done)
	go record(readings, done)
	go hum()
	fmt.Println(<-done, <-done)
}
