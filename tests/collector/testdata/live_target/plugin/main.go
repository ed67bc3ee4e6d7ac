// The plugin that the scene "plugin" loads.
package main

import "time"

var Kept chan int

func Keep(channel chan int) { Kept = channel }

func Sleep(channel chan int) {
	time.Sleep(time.Hour)
	close(channel)
}

func main() {}
