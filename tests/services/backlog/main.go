// Command backlog has goroutines in every kind of wait, some stuck and some not, and obeys one order a line from its
// standard input. It confirms each order once every goroutine that it started is waiting.
package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"strings"
	"sync"
	"time"
)

var (
	jobs    = make(chan string)
	audits  = make(chan int)
	workers sync.WaitGroup
	pipes   []*os.File
)

// Nothing holds replies, so memory alone proves this stuck.
func upload(replies chan<- []byte, body []byte) {
	replies <- body // at: abandoned
}

func abandonUploads(context.Context) {
	for range 3 {
		go upload(make(chan []byte), make([]byte, 1<<20)) // at: go upload
	}
}

// A global holds audits, so only the model proves this stuck.
func audit() {
	<-audits // at: forgotten
}

func work() {
	defer workers.Done()
	for job := range jobs { // at: idle
		fmt.Println(job)
	}
}

func hire(count int) {
	for range count {
		workers.Add(1)
		go work() // at: go work
	}
}

func listen(pipe *os.File) {
	pipe.Read(make([]byte, 1)) // at: read
}

func doze() {
	time.Sleep(time.Hour) // at: sleep
}

func start(started chan<- bool) {
	pprof.Do(context.Background(), pprof.Labels("tenant", "acme", "route", "/up\x1bload"), abandonUploads)
	go audit()
	go doze()
	hire(5)
	for range 4 {
		reader, writer, err := os.Pipe()
		if err != nil {
			panic(err)
		}
		pipes = append(pipes, writer)
		go listen(reader) // at: go listen
	}
	started <- true
}

func awaitRest() {
	dump := make([]byte, 1<<18)
	for {
		_, others, _ := strings.Cut(string(dump[:runtime.Stack(dump, true)]), "\n\n")
		if !strings.Contains(others, "[runn") && !strings.Contains(others, "[syscall") {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

func obey(order string) {
	switch order {
	case "hire":
		hire(7)
	case "collect":
		// A collection notes the end of the one before in each goroutine that it first finds waiting.
		for range 3 {
			go doze()
			awaitRest()
			runtime.GC()
		}
	case "dismiss":
		close(jobs) // at: dismiss
		workers.Wait()
	case "crash":
		debug.SetTraceback("crash")
		panic("as ordered")
	default:
		panic("unknown order " + order)
	}
}

func main() {
	// What start leaves on its stack ends with it.
	started := make(chan bool)
	go start(started)
	<-started
	awaitRest()
	fmt.Println("ready")
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		obey(orders.Text())
		awaitRest()
		fmt.Println("done:", orders.Text())
	}
}
