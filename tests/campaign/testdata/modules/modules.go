// Package modules pins the ten modules of `campaign modules`. Each import is the package that it gives to `infer`.
package modules

import (
	_ "github.com/IBM/sarama"
	_ "github.com/dgraph-io/badger/v4"
	_ "github.com/hashicorp/raft"
	_ "github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/nats-io/nats-server/v2/server"
	_ "github.com/quic-go/quic-go/http3"
	_ "github.com/redis/go-redis/v9"
	_ "github.com/valyala/fasthttp"
	_ "go.etcd.io/etcd/server/v3/embed"
	_ "google.golang.org/grpc"
)
