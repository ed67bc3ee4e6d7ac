package e2e

import (
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

var servingMetrics = regexp.MustCompile(`serving metrics on http://(\S+)/metrics\n`)

// An exporter is the address at which a chanwatch serves metrics.
type exporter struct {
	*process
	address string
}

func (p *process) exporter() exporter {
	p.t.Helper()
	p.await("its metrics", func() bool { return servingMetrics.MatchString(p.stderr()) })
	return exporter{p, servingMetrics.FindStringSubmatch(p.stderr())[1]}
}

func (e exporter) get(path string) (status int, body string) {
	e.t.Helper()
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get("http://" + e.address + path)
	check(e.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	check(e.t, err)
	return response.StatusCode, string(content)
}

// sum adds up the series of a metric that have all the labels.
func (e exporter) sum(name string, labels ...string) (total float64) {
	e.t.Helper()
	_, text := e.get("/metrics")
	for _, series := range regexp.MustCompile(`(?m)^chanwatch_`+name+`(\{.*\})? (\S+)$`).FindAllStringSubmatch(text, -1) {
		value, err := strconv.ParseFloat(series[2], 64)
		check(e.t, err)
		for _, label := range labels {
			if !strings.Contains(series[1], label) {
				value = 0
			}
		}
		total += value
	}
	return total
}

func TestMetricsFollowTheFindings(t *testing.T) {
	t.Parallel()
	target := startMill(t)
	m := watchMill(t, target, "--metrics", "0")
	e := m.exporter()
	if !strings.HasPrefix(e.address, "127.0.0.1:") {
		t.Fatalf("a bare port is served at %s", e.address)
	}
	// A client that says nothing holds up nobody.
	silent, err := net.Dial("tcp", e.address)
	check(t, err)
	defer silent.Close()
	m.await("its health", func() bool { status, _ := e.get("/healthz"); return status == http.StatusOK })
	if status, _ := e.get("/"); status != http.StatusNotFound || e.sum("deadlocked_goroutines") != 0 {
		t.Error("want nothing at /, and no deadlock yet")
	}
	target.tell("hang", "hang", "fault")
	site := `site="mill/main.go:` + strconv.Itoa(millHang(t).line) + `"`
	m.await("both stuck goroutines", func() bool { return e.sum("deadlocked_goroutines", site, `"proven"`) == 2 })
	m.await("the fault", func() bool { return e.sum("safety_faults_total", `kind="send-on-closed"`) == 1 })
	for _, name := range []string{"pinned_bytes", "events_total", "pauses_total", "budget_used_ratio", "targets"} {
		m.await(name, func() bool { return e.sum(name) > 0 })
	}
	refuses(t, "cannot listen on .* in use", "attach", target.pid(), "--metrics", e.address)
	refuses(t, "is not an address", "attach", target.pid(), "--metrics", "localhost")
	m.signal(syscall.SIGINT)
	m.conclude().wantExactly(t, millHang(t), millFault(t))
	wantMillUnharmed(target)
}
