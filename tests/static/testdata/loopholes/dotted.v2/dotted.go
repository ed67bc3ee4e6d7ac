// Package dotted has a path that the linker escapes.
package dotted

var Done = make(chan int)

func finish() { close(Done) }
