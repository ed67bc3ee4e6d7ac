//go:build cgo

package main

// static int twice(int value) { return 2 * value; }
import "C"

var four = C.twice(2)
