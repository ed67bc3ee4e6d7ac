// Package spin loops for ever with a channel in one register, and nowhere else.
package spin

func InRegister(channel chan int)

func InVector(channel chan int)
