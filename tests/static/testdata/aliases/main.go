// Each "is" names the channel or lock made on its line. Each "on" lists all that its line's operation may act on.
package main

import (
	"reflect"
	"sync"
	"unsafe"
)

type pair struct{ in, out chan int }

func fields() {
	p := &pair{}
	p.in = make(chan int)  // is in
	p.out = make(chan int) // is out
	<-p.in                 // on in
	p.out <- 1             // on out
}

func containers(i int) {
	list := []chan int{make(chan int)}  // is first
	list = append(list, make(chan int)) // is second
	<-list[i]                           // on first second

	table := map[chan int]chan int{}
	key := make(chan int)       // is key
	table[key] = make(chan int) // is value
	for k, v := range table {
		<-k // on key
		<-v // on value
	}
}

var shared = make(chan int) // is global

type closer interface{ shut() }
type door struct{ c chan int }

func (d door) shut() { close(d.c) } // on boxed bound

func indirection() {
	<-shared // on global

	var c closer = door{make(chan int)} // is boxed
	c.shut()

	method := door{make(chan int)}.shut // is bound
	method()

	captured := make(chan int)    // is captured
	go func() { captured <- 1 }() // on captured
}

func replies() {
	requests := make(chan chan int, 1) // is requests
	requests <- func() chan int {      // on requests
		return make(chan int) // is reply
	}()
	reply := <-requests // on requests
	reply <- 1          // on reply
}

type cell[T any] struct{ held T }

func (c *cell[T]) get() T { return c.held }

func generics() {
	numbers := &cell[chan int]{make(chan int)}     // is numbers
	words := &cell[chan string]{make(chan string)} // is words
	<-numbers.get()                                // on numbers
	<-words.get()                                  // on words
}

func iterators() {
	sequence := func(yield func(chan int) bool) {
		yield(make(chan int)) // is yielded
	}
	for c := range sequence {
		<-c // on yielded
	}
}

func panics() {
	defer func() {
		if c, ok := recover().(chan uint8); ok {
			close(c) // on thrown
		}
	}()
	panic(make(chan uint8)) // is thrown
}

type account struct{ mu sync.Mutex }

func locks() {
	a := &account{} // is a
	b := &account{} // is b
	a.mu.Lock()     // on a
	b.mu.Lock()     // on b
}

func beyondTypes() {
	reflected := make(chan int16) // is reflected escaped
	reflect.ValueOf(reflected).Close()

	hidden := make(chan int32) // is hidden escaped
	println(*(*uintptr)(unsafe.Pointer(&hidden)))
}

func main() {
	fields()
	containers(0)
	indirection()
	replies()
	generics()
	iterators()
	panics()
	locks()
	beyondTypes()
}
