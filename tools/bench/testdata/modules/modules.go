// Package modules pins other people's modules, on which tools/bench/check_source measures `chanwatch check`.
package modules

import (
	_ "github.com/nats-io/nats-server/v2/server"
	_ "go.etcd.io/etcd/server/v3/etcdmain"
	_ "google.golang.org/grpc"
	_ "google.golang.org/grpc/grpclog/glogger"
	_ "google.golang.org/grpc/stats/opentelemetry/csm"
	_ "google.golang.org/grpc/xds"
)
