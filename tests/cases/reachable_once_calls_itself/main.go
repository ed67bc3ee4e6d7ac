// A package-level Once is asked for its value while it computes that value.
package main

import (
	"fmt"
	"sync"
	"time"
)

var (
	once     sync.Once
	settings map[string]string
)

func setting(name string) string {
	once.Do(load) // want: partial-deadlock
	return settings[name]
}

func load() {
	settings = map[string]string{"home": "/srv"}
	settings["cache"] = setting("home") + "/cache"
}

func main() {
	go func() { fmt.Println(setting("cache")) }()
	time.Sleep(4 * time.Second)
}
