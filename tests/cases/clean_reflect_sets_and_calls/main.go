// Reflection copies one channel into a field, calls a function that sends, and builds a function that closes.
// Nothing is stuck: all three happen at 3 s.
package main

import (
	"fmt"
	"reflect"
	"time"
)

type socket struct{ Plug chan int }

var (
	called = make(chan string)
	made   = make(chan bool)
)

func main() {
	injected := make(chan int)
	go func() { fmt.Println("released: field", <-injected) }()
	go func() { fmt.Println("released:", <-called) }()
	go func() { fmt.Println("released: made", <-made) }()

	var s socket
	reflect.ValueOf(&s).Elem().Field(0).Set(reflect.ValueOf(injected))
	announce := reflect.ValueOf(func(word string) { called <- word })
	var finish func()
	reflect.ValueOf(&finish).Elem().Set(reflect.MakeFunc(reflect.TypeOf(finish), func([]reflect.Value) []reflect.Value {
		close(made)
		return nil
	}))

	time.Sleep(3 * time.Second)
	s.Plug <- 1
	announce.Call([]reflect.Value{reflect.ValueOf("call")})
	finish()
	time.Sleep(time.Second)
}
