// The type is live, but the sender's loop counts the wrong way and never ends.
//
// classic: YYYY
// default: YYYY
// termination: fails
package main

import "fmt"

func main() {
	result := make(chan int)
	go func() {
		for i := 0; i < 10; i-- {
			fmt.Println(i)
		}
		result <- 1
	}()
	fmt.Println(<-result)
}
