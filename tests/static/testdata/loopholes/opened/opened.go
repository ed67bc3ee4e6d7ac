// Package opened reaches an unexported field with no import of unsafe.
package opened

import "reflect"

func Close(field reflect.Value) {
	reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem().Close()
}
