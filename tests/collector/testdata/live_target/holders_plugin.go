//go:build plugins

package main

import (
	"os"
	"plugin"
)

func init() {
	scenes["plugin"] = func() {
		loaded, err := plugin.Open(os.Args[1] + ".so")
		if err != nil {
			panic(err)
		}
		keep, _ := loaded.Lookup("Keep")
		keep.(func(chan int))(awaited("held-by-plugin-variable"))
		sleep, _ := loaded.Lookup("Sleep")
		go sleep.(func(chan int))(awaited("held-by-plugin-frame"))
		awaited("lost-channel")
		linger()
	}
}
