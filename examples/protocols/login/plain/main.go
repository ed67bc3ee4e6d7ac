// This program plays login.scr on channels of basic types. Each channel's name is its label, so monitoring it needs
// --src or --model.
package main

import (
	"fmt"
	"os"
	"sync"
)

var (
	login, cancel = make(chan struct{}), make(chan struct{})
	password      = make(chan string)
	quit          = make(chan struct{})
	verdict       = make(chan bool, 1)
)

func service(isOpen bool) {
	if !isOpen {
		close(cancel)
		return
	}
	login <- struct{}{}
	fmt.Println("granted:", <-verdict)
}

func client() {
	select {
	case <-login:
		password <- "open sesame"
	case <-cancel:
		quit <- struct{}{}
	}
}

func authority() {
	select {
	case secret := <-password:
		verdict <- secret == "open sesame"
	case <-quit:
	}
}

func main() {
	var running sync.WaitGroup
	running.Add(2)
	go func() {
		defer running.Done()
		client()
	}()
	go func() {
		defer running.Done()
		authority()
	}()
	service(len(os.Args) == 1)
	running.Wait()
}
