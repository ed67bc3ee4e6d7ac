//go:build large

package plain

func init() { println("large") }
