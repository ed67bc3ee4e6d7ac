// The protobuf runtime can reach the inside of a message, and not of whatever else is given to reflection.
package main

import (
	"reflect"

	"google.golang.org/protobuf/proto"
)

type message struct{ hidden chan int8 }

func (*message) ProtoMessage() {}

type server struct{ done chan int16 }

func main() {
	inside := make(chan int8)                             // is inside escaped
	close(proto.FirstField(&message{inside}).(chan int8)) // on inside

	private := make(chan int16) // is private
	s := &server{private}
	println(reflect.ValueOf(s).IsNil())
	close(s.done) // on private
}
