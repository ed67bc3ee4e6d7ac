// Command relay has a few connections of each kind, of which one is broken. It keeps to the language of Go 1.21.
// With the argument "healthy" none is broken. It ends on SIGTERM.
package main

import (
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Its writer ends on an empty message, and later senders wait for ever.
type outbox struct {
	token    [32]byte
	messages chan string
}

func (o *outbox) write() {
	for message := range o.messages {
		if message == "" {
			return
		}
	}
}

func (o *outbox) send(message string) {
	o.messages <- message // at: sibling
}

// It waits for its reply under the lock that the reply needs.
type call struct {
	mu      sync.Mutex
	replied chan struct{}
}

func (c *call) await(underLock bool) {
	c.mu.Lock() // at: taken
	if !underLock {
		c.mu.Unlock()
	}
	<-c.replied // at: guarded
}

func (c *call) reply() {
	if !c.mu.TryLock() { // at: guard
		return
	}
	defer c.mu.Unlock()
	select {
	case c.replied <- struct{}{}:
	default:
	}
}

// Its server drops a negative request, and then only the shutdown ends the client's wait.
type session struct {
	requests chan request
	closed   chan struct{}
}

type request struct {
	number int
	answer chan int
}

func (s *session) serve() {
	for {
		select {
		case r := <-s.requests:
			if r.number >= 0 {
				r.answer <- r.number
			}
		case <-s.closed:
			return
		}
	}
}

func (s *session) ask(number int) {
	r := request{number, make(chan int, 1)}
	s.requests <- r
	select { // at: stranded
	case <-r.answer:
	case <-s.closed:
		fmt.Println("released: the client")
	}
}

// One of these is kept, but never given work or stopped.
type archive struct{ files chan string }

func (a *archive) compress() {
	for file := range a.files { // at: idle
		_ = strings.ToUpper(file)
	}
}

type connection struct {
	outbox  *outbox
	call    *call
	session *session
	archive *archive
}

var first, second *connection

func connect() *connection {
	c := &connection{
		&outbox{messages: make(chan string)},
		&call{replied: make(chan struct{})},
		&session{make(chan request), make(chan struct{})},
		&archive{make(chan string)},
	}
	copy(c.outbox.token[:], strings.ToUpper("private-token-of-a-customer"))
	go c.outbox.write()
	go c.session.serve()
	go c.archive.compress()
	return c
}

func (c *connection) work() {
	for {
		time.Sleep(20 * time.Millisecond)
		c.outbox.send("hello")
		c.session.ask(1)
		c.archive.files <- "log"
	}
}

func replyForEver() {
	for {
		time.Sleep(20 * time.Millisecond)
		first.call.reply()
		second.call.reply()
	}
}

func awaitForEver(c *call) {
	for {
		c.await(false)
	}
}

func main() {
	first, second = connect(), connect()
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	go second.work()
	go awaitForEver(second.call)
	go replyForEver()
	if len(os.Args) == 1 {
		first.outbox.send("")
		go first.outbox.send("lost")
		go first.call.await(true)
		go first.session.ask(-1)
	}
	time.Sleep(200 * time.Millisecond)
	fmt.Println("ready")
	<-stop
	close(first.session.closed)
	time.Sleep(time.Second)
}
