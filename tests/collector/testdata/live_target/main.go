// Command livetarget is the process that the inspector and the tracer are tested on.
//
// Usage: livetarget FACTS SCENE [COUNT]. It appends what it knows about itself to the file FACTS, as "name number".
package main

import (
	"fmt"
	"os"
	"reflect"
	"runtime"
	"strconv"
	"syscall"
)

var (
	facts  *os.File
	scenes = map[string]func(){}
	count  int
)

func main() {
	var err error
	if facts, err = os.OpenFile(os.Args[1], os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err != nil {
		panic(err)
	}
	if len(os.Args) > 3 {
		count, _ = strconv.Atoi(os.Args[3])
	}
	scenes[os.Args[2]]()
}

func tell(name string, number uint64) { fmt.Fprintln(facts, name, number) }

func tellAddress(name string, pointer any) { tell(name, uint64(reflect.ValueOf(pointer).Pointer())) }

func tellGoroutine(name string) {
	var header [64]byte
	var id uint64
	fmt.Sscanf(string(header[:runtime.Stack(header[:], false)]), "goroutine %d", &id)
	tell(name, id)
}

// linger keeps the process alive without a timer, and not for ever, in case its test has died.
func linger() {
	tell("ready", 1)
	for left := (syscall.Timespec{Sec: 600}); syscall.Nanosleep(&left, &left) != nil; {
	}
}
