// Command nats embeds the NATS server, and saturates it with requests and replies.
package main

import (
	"log"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"chanwatch/tools/bench/services/internal/harness"
)

const (
	connections = 4
	callers     = 32
)

type service struct{ broker *server.Server }

func (s *service) connect() *nats.Conn {
	client, err := nats.Connect(s.broker.ClientURL(), nats.Timeout(harness.Patience))
	harness.Check(err)
	return client
}

func echo(request *nats.Msg) { harness.Check(request.Respond(request.Data)) }

func main() {
	broker, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoLog: true, NoSigs: true})
	harness.Check(err)
	broker.Start()
	if !broker.ReadyForConnections(harness.Patience) {
		log.Fatal("the server did not start")
	}
	s := &service{broker}
	harness.Check(s.startAudits())

	var clients []*nats.Conn
	for range connections {
		responder := s.connect()
		_, err := responder.QueueSubscribe("echo", "responders", echo)
		harness.Check(err)
		harness.Check(responder.Flush())
		clients = append(clients, s.connect())
	}
	payload := make([]byte, 128)
	harness.Load(callers, func(caller int) error {
		_, err := clients[caller%connections].Request("echo", payload, harness.Patience)
		return err
	})
	harness.Obey(s.plant)
}
