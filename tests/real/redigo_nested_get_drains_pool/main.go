// A bounded Redigo pool makes callers wait for a connection. If every connection is held by a caller that asks for a
// second one, none ever comes back.
package main

import (
	"bufio"
	"io"
	"log"
	"net"
	"strings"
	"time"

	"github.com/garyburd/redigo/redis"

	"service"
)

const connections = 3

type store struct{ pool *redis.Pool }

// answer stands in for a server that knows only PING.
func answer(conn net.Conn) {
	defer conn.Close()
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		if strings.EqualFold(lines.Text(), "ping") {
			io.WriteString(conn, "+PONG\r\n")
		}
	}
}

func dial() (redis.Conn, error) {
	near, far := net.Pipe()
	go answer(far)
	return redis.NewConn(near, 0, 0), nil
}

func open() service.Instance {
	return &store{&redis.Pool{Dial: dial, MaxActive: connections, Wait: true}}
}

func (s *store) Work() {
	conn := s.pool.Get()
	defer conn.Close()
	if _, err := conn.Do("PING"); err != nil {
		log.Print(err)
	}
}

// Break runs as many audits at once as the pool has connections.
func (s *store) Break() {
	for range connections {
		go s.audit()
	}
}

// audit keeps its connection while it calls a helper that takes its own.
func (s *store) audit() {
	conn := s.pool.Get()
	defer conn.Close()
	if _, err := conn.Do("PING"); err != nil {
		log.Print(err)
	}
	time.Sleep(500 * time.Millisecond)
	s.Work()
}

func (s *store) Close() { s.pool.Close() }

func main() { service.Run(open) }
