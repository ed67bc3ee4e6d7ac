package main

import (
	"context"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/peer"

	"chanwatch/tools/bench/services/internal/harness"
)

const (
	tenants = 32 // Each has a connection and a ledger of its own.

	// overlap is long enough for two calls that start together to take their first locks, even under load.
	overlap = 250 * time.Millisecond
)

type ledger struct {
	accounts, journal sync.Mutex
	entries           []time.Time
}

var ledgerService = grpc.ServiceDesc{
	ServiceName: "Ledger",
	HandlerType: (*any)(nil),
	Methods:     []grpc.MethodDesc{method("Post", (*ledger).post), method("Reconcile", (*ledger).reconcile)},
}

// method stands in for generated code, so that building needs no protoc.
func method(name string, call func(*ledger)) grpc.MethodDesc {
	handle := func(server any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		if err := decode(new(pb.Empty)); err != nil {
			return nil, err
		}
		caller, _ := peer.FromContext(ctx)
		call(server.(*service).ledgerOf(caller.Addr.String()))
		return new(pb.Empty), nil
	}
	return grpc.MethodDesc{MethodName: name, Handler: handle}
}

func (s *service) ledgerOf(caller string) *ledger {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ledgers[caller] == nil {
		s.ledgers[caller] = new(ledger)
	}
	return s.ledgers[caller]
}

func (l *ledger) post() {
	l.accounts.Lock()
	time.Sleep(overlap)
	l.journal.Lock()
	l.entries = append(l.entries[:0], time.Now())
	l.journal.Unlock()
	l.accounts.Unlock()
}

// reconcile has the bug: it takes the locks in the other order.
func (l *ledger) reconcile() {
	l.journal.Lock()
	time.Sleep(overlap)
	l.accounts.Lock()
	l.entries = nil
	l.accounts.Unlock()
	l.journal.Unlock()
}

func invoke(connection *grpc.ClientConn, name string) {
	harness.Check(connection.Invoke(context.Background(), name, new(pb.Empty), new(pb.Empty)))
}

// startTenants has each of them post now and then.
func startTenants(address net.Addr) {
	for range tenants {
		go func(connection *grpc.ClientConn) {
			for range time.Tick(time.Second) {
				invoke(connection, "/Ledger/Post")
			}
		}(connect(address))
	}
}

// plant leaves two handlers of one connection in a lock cycle.
func plant(connection *grpc.ClientConn) error {
	go invoke(connection, "/Ledger/Post")
	go invoke(connection, "/Ledger/Reconcile")
	return nil
}
