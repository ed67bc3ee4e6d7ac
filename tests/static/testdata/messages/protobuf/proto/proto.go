// Package proto stands in for the protobuf runtime: it has that path, and opens unexported fields as that does.
package proto

import (
	"reflect"
	"unsafe"
)

func FirstField(message any) any {
	field := reflect.ValueOf(message).Elem().Field(0)
	return reflect.NewAt(field.Type(), unsafe.Pointer(field.UnsafeAddr())).Elem().Interface()
}
