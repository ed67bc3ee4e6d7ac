// A closed ZooKeeper connection still accepts requests into its buffered queue. The goroutines that served the queue
// are gone, so the caller gets neither a reply nor an error.
package main

import (
	"encoding/binary"
	"io"
	"log"
	"net"
	"sync"
	"time"

	"github.com/dubbogo/go-zookeeper/zk"

	"service"
)

type registry struct {
	conn    *zk.Conn
	closing sync.Once
}

func readFrame(conn net.Conn) ([]byte, error) {
	var size uint32
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(conn, frame)
	return frame, err
}

func writeFrame(conn net.Conn, words ...int32) {
	binary.Write(conn, binary.BigEndian, append([]int32{int32(4 * len(words))}, words...))
}

// answer stands in for a server that has no nodes.
func answer(conn net.Conn) {
	const opClose, noNode = -11, -101
	defer conn.Close()
	if _, err := readFrame(conn); err != nil {
		return
	}
	writeFrame(conn, 0, 30000, 0, 1, 0) // version, timeout, two words of session id, empty password
	for {
		request, err := readFrame(conn)
		if err != nil {
			return
		}
		id, op := int32(binary.BigEndian.Uint32(request)), int32(binary.BigEndian.Uint32(request[4:]))
		if op == opClose {
			writeFrame(conn, id, 0, 1, 0) // request id, two words of transaction id, status
			return
		}
		writeFrame(conn, id, 0, 1, noNode)
	}
}

func dial(string, string, time.Duration) (net.Conn, error) {
	near, far := net.Pipe()
	go answer(far)
	return near, nil
}

func open() service.Instance {
	// The address is never dialled.
	conn, _, err := zk.Connect([]string{"127.0.0.1"}, 30*time.Second, zk.WithDialer(dial))
	if err != nil {
		log.Fatal(err)
	}
	return &registry{conn: conn}
}

func (r *registry) Work() {
	if _, _, err := r.conn.Exists("/leader"); err != nil {
		log.Print(err)
	}
}

// Break closes the connection under a poller that has not been told.
func (r *registry) Break() {
	r.Close()
	for range 40 {
		time.Sleep(20 * time.Millisecond)
		r.Work()
	}
}

func (r *registry) Close() { r.closing.Do(r.conn.Close) }

func main() { service.Run(open) }
