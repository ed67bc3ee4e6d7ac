// A jrpc2 server dispatches nothing new until earlier notifications are handled, and the client's replies queue with
// everything else. A notification handler that calls the client never sees the reply if another message came first.
package main

import (
	"context"
	"log"
	"time"

	"github.com/creachadair/jrpc2"
	"github.com/creachadair/jrpc2/handler"
	"github.com/creachadair/jrpc2/server"

	"service"
)

type editor struct{ link server.Local }

func status(context.Context) (string, error) { return "idle", nil }

// saved asks the client before it reformats the file.
func saved(ctx context.Context) error {
	time.Sleep(300 * time.Millisecond)
	_, err := jrpc2.ServerFromContext(ctx).Callback(ctx, "confirm", nil)
	return err
}

func confirm(context.Context, *jrpc2.Request) (any, error) { return true, nil }

func open() service.Instance {
	methods := handler.Map{"status": handler.New(status), "saved": handler.New(saved)}
	return &editor{server.NewLocal(methods, &server.LocalOptions{
		Server: &jrpc2.ServerOptions{AllowPush: true, Concurrency: 4},
		Client: &jrpc2.ClientOptions{OnCallback: confirm},
	})}
}

func (e *editor) Work() {
	if _, err := e.link.Client.Call(context.Background(), "status", nil); err != nil {
		log.Print(err)
	}
}

// Break saves twice in quick succession.
func (e *editor) Break() {
	for range 2 {
		if err := e.link.Client.Notify(context.Background(), "saved", nil); err != nil {
			log.Print(err)
		}
	}
}

func (e *editor) Close() { e.link.Close() }

func main() { service.Run(open) }
