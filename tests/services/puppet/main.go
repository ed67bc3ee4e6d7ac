// Command puppet obeys one order a line from its standard input, so that a test decides when things happen.
// It confirms each order on standard output.
package main

import (
	"bufio"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
)

var feed = make(chan int, 1)

func hang(never chan int) {
	<-never // at: hang
}

func closeFeed() {
	close(feed) // at: close
}

func sendOnFeed() {
	defer func() { _ = recover() }()
	feed <- 1 // at: send
}

func catchSignals() {
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1)
	go func() {
		for s := range caught {
			fmt.Println("caught:", s)
		}
	}()
}

func obey(verb, operand string) {
	switch verb {
	case "say":
		fmt.Println(operand)
	case "complain":
		fmt.Fprintln(os.Stderr, operand)
	case "arguments":
		fmt.Printf("%q\n", os.Args[1:])
	case "getenv":
		fmt.Println(os.Getenv(operand))
	case "catch":
		catchSignals()
	case "hang":
		go hang(nil)
	case "close":
		closeFeed()
	case "send":
		sendOnFeed()
	case "exit":
		status, _ := strconv.Atoi(operand)
		os.Exit(status)
	default:
		panic("unknown order " + verb)
	}
}

func main() {
	fmt.Println("ready")
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		verb, operand, _ := strings.Cut(orders.Text(), " ")
		obey(verb, operand)
		fmt.Println("done:", verb)
	}
}
