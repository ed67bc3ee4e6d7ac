package main

import (
	"context"
	"time"

	"google.golang.org/grpc"
	pb "google.golang.org/grpc/interop/grpc_testing"

	"chanwatch/tools/bench/services/internal/harness"
)

// overlap is long enough for two calls that start together to take their first locks, even under load.
const overlap = 250 * time.Millisecond

type ledger interface {
	post()
	reconcile()
}

var ledgerService = grpc.ServiceDesc{
	ServiceName: "Ledger",
	HandlerType: (*ledger)(nil),
	Methods:     []grpc.MethodDesc{method("Post", ledger.post), method("Reconcile", ledger.reconcile)},
}

// method stands in for generated code, so that building needs no protoc.
func method(name string, call func(ledger)) grpc.MethodDesc {
	handle := func(server any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		if err := decode(new(pb.Empty)); err != nil {
			return nil, err
		}
		call(server.(ledger))
		return new(pb.Empty), nil
	}
	return grpc.MethodDesc{MethodName: name, Handler: handle}
}

func (s *service) post() {
	s.accounts.Lock()
	defer s.accounts.Unlock()
	time.Sleep(overlap)
	s.journal.Lock()
	defer s.journal.Unlock()
}

// reconcile has the bug: it takes the locks in the other order.
func (s *service) reconcile() {
	s.journal.Lock()
	defer s.journal.Unlock()
	time.Sleep(overlap)
	s.accounts.Lock()
	defer s.accounts.Unlock()
}

// plant leaves two handlers in a lock cycle.
func plant(connection *grpc.ClientConn) error {
	for _, name := range []string{"/Ledger/Post", "/Ledger/Reconcile"} {
		go func() { harness.Check(connection.Invoke(context.Background(), name, new(pb.Empty), new(pb.Empty))) }()
	}
	return nil
}
