// A desk receives reply channels over a channel. Once it is shut, it files each one and answers none.
// The second caller is stuck, although the desk is alive and holds its channel: the send lies behind it.
package main

import (
	"fmt"
	"time"
)

var unanswered []chan int

func desk(requests <-chan chan int) {
	<-requests <- 1
	for reply := range requests {
		unanswered = append(unanswered, reply)
	}
}

func ask(requests chan<- chan int) {
	reply := make(chan int)
	requests <- reply
	ticket := <-reply // want: partial-deadlock
	fmt.Println("ticket", ticket)
}

func main() {
	requests := make(chan chan int)
	go desk(requests)
	ask(requests)
	go ask(requests)
	time.Sleep(4 * time.Second)
	close(requests)
}
