// The sender and the receiver both close the channel.
//
// classic: YYNY
// default: YYNY
package main

import "fmt"

func main() {
	line := make(chan int)
	go func() {
		line <- 1
		close(line)
	}()
	fmt.Println(<-line)
	close(line)
}
