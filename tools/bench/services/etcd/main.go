// Command etcd embeds a one-member etcd cluster, and saturates it with writes and linearizable reads under a watch.
// It keeps its data in the temporary directory.
package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"

	"chanwatch/tools/bench/services/internal/harness"
)

const (
	callers       = 32
	keys          = 1000
	keptRevisions = 500
)

type service struct {
	member  *embed.Etcd
	client  *clientv3.Client
	tenants []*tenant
}

func (s *service) connect() *clientv3.Client {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{s.member.Clients[0].Addr().String()}})
	harness.Check(err)
	return client
}

func configuration(directory string) *embed.Config {
	anyPort := []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	config := embed.NewConfig()
	config.Dir = directory
	config.ListenClientUrls, config.AdvertiseClientUrls = anyPort, anyPort
	config.ListenPeerUrls, config.AdvertisePeerUrls = anyPort, anyPort
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	config.EnableGRPCGateway = false // It would dial port 0.
	config.UnsafeNoFsync = true      // Waiting for the disk would hide a loss of CPU time.
	config.LogLevel = "error"
	return config
}

func (s *service) request(int) error {
	key := fmt.Sprint("load/", rand.IntN(keys))
	if rand.IntN(2) == 0 {
		_, err := s.client.Get(context.Background(), key)
		return err
	}
	_, err := s.client.Put(context.Background(), key, fmt.Sprintf("%0128d", rand.Int()))
	return err
}

// compact keeps the database at one size, so that throughput does not drift.
func (s *service) compact() {
	for batch := range s.client.Watch(context.Background(), "load/", clientv3.WithPrefix()) {
		harness.Check(batch.Err())
		for _, event := range batch.Events {
			if latest := event.Kv.ModRevision; latest%keptRevisions == 0 && latest > keptRevisions {
				_, err := s.client.Compact(context.Background(), latest-keptRevisions)
				harness.Check(err)
			}
		}
	}
}

func main() {
	directory, err := os.MkdirTemp("", "etcd")
	harness.Check(err)
	defer os.RemoveAll(directory)
	member, err := embed.StartEtcd(configuration(directory))
	harness.Check(err)
	<-member.Server.ReadyNotify()

	s := &service{member: member}
	s.client = s.connect()
	go s.compact()
	s.startTenants()
	harness.Load(callers, s.request)
	harness.Obey(s.plant)
}
