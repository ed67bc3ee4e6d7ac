// Command nats embeds the NATS server and loads it over loopback: a large program that this project did not write.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os/signal"
	"syscall"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const patience = time.Minute

type auditEntry struct{ size int }

// audit is the planted bug: its only reader stops after the first entry.
type audit struct{ entries chan auditEntry }

func (a *audit) readFirst() { fmt.Println("audited bytes:", (<-a.entries).size) }

func (a *audit) record(message *nats.Msg) {
	a.entries <- auditEntry{len(message.Data)} // want: partial-deadlock
}

func plantDeadlock(client *nats.Conn) error {
	a := &audit{entries: make(chan auditEntry)}
	go a.readFirst()
	_, err := client.Subscribe("audit", a.record)
	return errors.Join(err, client.Publish("audit", []byte("first")), client.Publish("audit", []byte("second")))
}

// session makes a connection of its own, so that goroutines start and end on both sides throughout the load.
func session(url string) error {
	client, err := nats.Connect(url, nats.Timeout(patience))
	if err != nil {
		return err
	}
	defer client.Close()
	for range 50 {
		if _, err := client.Request("echo", []byte("ping"), patience); err != nil {
			return err
		}
	}
	return nil
}

func load(ctx context.Context, url string, deadlock bool) error {
	responder, err := nats.Connect(url, nats.Timeout(patience))
	if err != nil {
		return err
	}
	defer responder.Close()
	if _, err := responder.Subscribe("echo", func(m *nats.Msg) { m.Respond(m.Data) }); err != nil {
		return err
	}
	if deadlock {
		if err := plantDeadlock(responder); err != nil {
			return err
		}
	}
	if err := responder.FlushTimeout(patience); err != nil {
		return err
	}
	sessions := 0
	for ; ctx.Err() == nil; sessions++ {
		if err := session(url); err != nil {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
	fmt.Println("sessions:", sessions)
	return nil
}

func main() {
	duration := flag.Duration("duration", 5*time.Second, "how long to keep up the load; SIGTERM ends it sooner")
	deadlock := flag.Bool("deadlock", false, "leave one subscription's handler stuck")
	flag.Parse()

	broker, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoLog: true, NoSigs: true})
	if err != nil {
		log.Fatal(err)
	}
	broker.Start()
	if !broker.ReadyForConnections(patience) {
		log.Fatal("the server did not start")
	}

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, *duration)
	defer cancel()
	if err := load(ctx, broker.ClientURL(), *deadlock); err != nil {
		log.Fatal(err)
	}
	broker.Shutdown()
	broker.WaitForShutdown()
}
