// Main and a reloader wait for signals, so every goroutine of the program is blocked on a channel.
// Nothing is stuck: a child process signals at 3 s and at 4 s.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

func main() {
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGUSR1)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGUSR2)
	defer stop()
	go func() { fmt.Println("released:", <-reload) }()

	script := fmt.Sprintf("sleep 3; kill -USR1 %[1]d; sleep 1; kill -USR2 %[1]d", os.Getpid())
	if err := exec.Command("sh", "-c", script).Start(); err != nil {
		log.Fatal(err)
	}
	<-ctx.Done()
}
