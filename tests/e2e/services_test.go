package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"syscall"
	"testing"
)

const (
	clients           = 8
	requestsPerClient = 400
)

// The transport is its own so that no proxy from the environment comes between the test and its server.
var client = &http.Client{Timeout: patience, Transport: &http.Transport{MaxIdleConnsPerHost: clients}}

func request(ctx context.Context, method, url, want string) error {
	r, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && string(body) != want {
		err = fmt.Errorf("%s %s answered %q, want %q", method, url, body, want)
	}
	return err
}

func loadPool(t *testing.T, url string) {
	t.Helper()
	outcomes := make(chan error)
	for range clients {
		go func() {
			var err error
			for n := 0; n < requestsPerClient && err == nil; n++ {
				err = request(t.Context(), "GET", fmt.Sprintf("%s/?n=%d", url, n), fmt.Sprint(n*n))
			}
			outcomes <- err
		}()
	}
	var failures error
	for range clients {
		failures = errors.Join(failures, <-outcomes)
	}
	client.CloseIdleConnections()
	check(t, failures)
}

func TestWorkerPoolUnderLoad(t *testing.T) {
	t.Parallel()
	needProbes(t)
	pool := programIn("../services/pool")
	watch := func(t *testing.T, options ...string) *summary {
		m := run(t, append(options, "--model", pool.model(t), "--", pool.binary(t))...)
		loadPool(t, m.awaitLine("listening on "))
		r := m.conclude()
		r.wantExactly(t)
		r.wantModel(t, "matches")
		return r.summary
	}

	t.Run("every event", func(t *testing.T) {
		s := watch(t)
		for _, function := range []string{"main.(*pool).work", "main.(*pool).square"} {
			if steps := s.StepsByFunction[function]; steps < clients*requestsPerClient {
				t.Errorf("%s took %d steps, want at least one a request", function, steps)
			}
		}
		for _, function := range []string{"main.(*pool).work", "net/http.(*conn).serve"} {
			stepped := func(e entry) bool { return e.Function == function && e.Goroutines > 0 && e.Steps > 0 }
			if !slices.ContainsFunc(s.Entries, stepped) {
				t.Errorf("no goroutine that began in %s took a step: %+v", function, s.Entries)
			}
		}
	})
	t.Run("dropped events", func(t *testing.T) {
		if s := watch(t, "--drop-events", "7"); s.Dropped == 0 || s.Steps == 0 {
			t.Errorf("%d events were dropped and %d steps taken, want some of each", s.Dropped, s.Steps)
		}
	})
	t.Run("small ring", func(t *testing.T) {
		if s := watch(t, "--ring-size", "4096"); s.Events+s.Dropped < clients*requestsPerClient {
			t.Errorf("%d events and %d dropped do not account for the requests", s.Events, s.Dropped)
		}
	})
}

func TestExampleShop(t *testing.T) {
	t.Parallel()
	needProbes(t)
	shop := programIn("../../examples/shop")
	m := run(t, "--src", shop.dir, "--", shop.binary(t), "-listen", "127.0.0.1:0")
	url := m.awaitLine("listening on ")
	check(t, request(t.Context(), "POST", url+"/sales?item=tea&price=3.50", "sold\n"))
	check(t, request(t.Context(), "POST", url+"/sales?item=cake&price=NaN", "sold\n"))
	go request(t.Context(), "POST", url+"/sales?item=jam&price=2.20", "") // Never answered.

	m.awaitProven("partial-deadlock").wantRelated(t, "made", shop.line(t, "make(chan sale)"))
	check(t, request(t.Context(), "GET", url+"/health", "ok\n"))
	check(t, request(t.Context(), "POST", url+"/quit", "closing\n"))
	m.conclude().wantExactly(t, shop.claimAt(t, "partial-deadlock", "s.sales <- "))
}

func TestNATS(t *testing.T) {
	t.Parallel()
	needProbes(t)
	nats := programIn("../services/nats")
	binary, model := nats.binary(t), nats.model(t)

	t.Run("healthy", func(t *testing.T) {
		m := run(t, "--model", model, "--", binary, "-duration", "8s")
		r := m.conclude()
		r.wantExactly(t)
		r.wantModel(t, "matches")
		wantText(t, "the program's output", m.stdout(), "sessions:")
		if r.summary.Steps == 0 {
			t.Error("no automaton took a step")
		}
	})
	t.Run("planted deadlock", func(t *testing.T) {
		m := run(t, "--model", model, "--", binary, "-deadlock", "-duration", patience.String())
		m.awaitProven("partial-deadlock")
		m.signal(syscall.SIGTERM)
		m.conclude().wantExactly(t, nats.wanted(t)...)
	})
}
