// Command grpc serves gRPC's own benchmark service, and saturates it with unary calls.
package main

import (
	"context"
	"net"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"

	"chanwatch/tools/bench/services/internal/harness"
)

const (
	connections = 4
	callers     = 32
)

type service struct {
	pb.UnimplementedBenchmarkServiceServer
	server  *grpc.Server
	mu      sync.Mutex
	ledgers map[string]*ledger
}

func (s *service) UnaryCall(_ context.Context, request *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	return &pb.SimpleResponse{Payload: request.Payload}, nil
}

func connect(address net.Addr) *grpc.ClientConn {
	connection, err := grpc.NewClient("passthrough:///"+address.String(),
		grpc.WithTransportCredentials(insecure.NewCredentials()))
	harness.Check(err)
	return connection
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Check(err)
	s := &service{server: grpc.NewServer(), ledgers: map[string]*ledger{}}
	pb.RegisterBenchmarkServiceServer(s.server, s)
	s.server.RegisterService(&ledgerService, s)
	go func() { harness.Check(s.server.Serve(listener)) }()
	startTenants(listener.Addr())

	var clients []pb.BenchmarkServiceClient
	for range connections {
		clients = append(clients, pb.NewBenchmarkServiceClient(connect(listener.Addr())))
	}
	request := &pb.SimpleRequest{Payload: &pb.Payload{Body: make([]byte, 128)}}
	harness.Load(callers, func(caller int) error {
		ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
		defer cancel()
		_, err := clients[caller%connections].UnaryCall(ctx, request)
		return err
	})
	harness.Obey(func() error { return plant(connect(listener.Addr())) })
}
