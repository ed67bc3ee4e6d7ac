// This program links a good part of the standard library, with its tables, generics and assembly.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"os/signal"
	"regexp"
	"time"
)

var version = "development"

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	var names []string
	if err := json.NewDecoder(os.Stdin).Decode(&names); err != nil {
		log.Fatal(err)
	}
	for _, name := range names {
		select {
		case <-ctx.Done():
			return
		case now := <-time.After(time.Second):
			log.Println(version, now, regexp.MustCompile(`^\pL+$`).MatchString(name))
		}
	}
}
