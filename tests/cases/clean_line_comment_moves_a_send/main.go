// Generated code, such as a parser's, gives its statements the lines of another file. The only sender is such a one.
package main

import (
	"fmt"
	"time"
)

var tokens = make(chan string)

func main() {
	go func() { fmt.Println("released:", <-tokens) }()
	go scan()
	time.Sleep(4 * time.Second)
}

func scan() {
	time.Sleep(3 * time.Second)
//line grammar.y:7
	tokens <- "end"
}
