package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

type prometheusServer struct {
	*process
	url string
}

// awaitLogged returns the first group of the pattern, once it is in the standard error.
func (p *process) awaitLogged(pattern string) string {
	p.t.Helper()
	expression := regexp.MustCompile(pattern)
	p.await(pattern, func() bool { return expression.MatchString(p.stderr()) })
	return expression.FindStringSubmatch(p.stderr())[1]
}

func (m *monitor) awaitScrapeAddress() string {
	m.t.Helper()
	return m.awaitLogged(`serving metrics on http://(127\.0\.0\.1:\d+)/metrics`)
}

// startPrometheus takes each job's one address, and loads the shipped rules.
func startPrometheus(t *testing.T, jobs map[string]string) prometheusServer {
	t.Helper()
	needTool(t, "prometheus")
	config := fmt.Sprintf("global: {scrape_interval: 1s, evaluation_interval: 1s}\nrule_files: [%q]\nscrape_configs:\n",
		deployFile(t, "alerts.yml"))
	for job, address := range jobs {
		config += fmt.Sprintf("- {job_name: %s, static_configs: [{targets: [%q]}]}\n", job, address)
	}
	dir := t.TempDir()
	p := start(t, "prometheus", "--web.listen-address=127.0.0.1:0", "--storage.tsdb.path", filepath.Join(dir, "data"),
		"--config.file", writeFile(t, filepath.Join(dir, "prometheus.yml"), config))
	address := p.awaitLogged(`msg="Listening on".* address=(127\.0\.0\.1:\d+)\s`)
	p.awaitLogged(`(ready to receive web requests)`)
	return prometheusServer{p, "http://" + address}
}

func fetchPage(t *testing.T, address string) []byte {
	t.Helper()
	response, err := client.Get(address)
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s answered %s: %s", address, response.Status, body)
	}
	return body
}

func (s prometheusServer) get(path string, data any) {
	s.t.Helper()
	time.Sleep(50 * time.Millisecond) // Most calls poll, on a small machine.
	check(s.t, json.Unmarshal(fetchPage(s.t, s.url+"/api/v1/"+path), &struct{ Data any }{data}))
}

// query returns each series' value by one of its labels.
func (s prometheusServer) query(expression, label string) map[string]string {
	s.t.Helper()
	var data struct {
		Result []struct {
			Metric map[string]string
			Value  [2]any
		}
	}
	s.get("query?query="+url.QueryEscape(expression), &data)
	values := map[string]string{}
	for _, series := range data.Result {
		values[series.Metric[label]] = series.Value[1].(string)
	}
	return values
}

func (s prometheusServer) awaitData(expression string) {
	s.t.Helper()
	s.await("data for "+expression, func() bool {
		values := s.query(expression, "")
		return len(values) > 0 && values[""] != "NaN"
	})
}

type prometheusAlert struct {
	Labels, Annotations map[string]string
	State               string
}

func (s prometheusServer) firing() []prometheusAlert {
	s.t.Helper()
	var data struct{ Alerts []prometheusAlert }
	s.get("alerts", &data)
	return slices.DeleteFunc(data.Alerts, func(a prometheusAlert) bool { return a.State != "firing" })
}

func (s prometheusServer) awaitAlert(name string) (alert prometheusAlert) {
	s.t.Helper()
	s.await("the alert "+name, func() bool {
		return slices.ContainsFunc(s.firing(), func(a prometheusAlert) bool {
			alert = a
			return a.Labels["alertname"] == name
		})
	})
	return alert
}

// wantPromtoolAccepts returns the exposition.
func wantPromtoolAccepts(t *testing.T, address string) string {
	t.Helper()
	needTool(t, "promtool")
	exposition := string(fetchPage(t, "http://"+address+"/metrics"))
	promtool := start(t, "promtool", "check", "metrics")
	promtool.tell(exposition)
	promtool.wantExit(0)
	return exposition
}

func TestAlertRules(t *testing.T) {
	t.Parallel()
	needTool(t, "promtool")
	succeed(t, "promtool", "check", "rules", "--lint-fatal", deployFile(t, "alerts.yml"))
	succeed(t, "promtool", "test", "rules", deployFile(t, "alerts_test.yml"))
	cases := readFile(t, deployFile(t, "alerts_test.yml"))
	for _, rule := range regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(readFile(t, deployFile(t, "alerts.yml")), -1) {
		wantText(t, "alerts_test.yml", cases, "alertname: "+rule[1])
	}
}

func TestPrometheusFiresTheDeadlockAlert(t *testing.T) {
	t.Parallel()
	needProbes(t)
	shop := programIn("../../examples/shop")
	model := shop.infer(t, "--no-check")
	target := start(t, shop.binary(t), "-listen", "127.0.0.1:0")
	sales := target.awaitLine("listening on ") + "/sales"
	m := attach(t, target, "--model", model, "--metrics", "0", anyPause)
	address := m.awaitScrapeAddress()
	prometheus := startPrometheus(t, map[string]string{"chanwatch": address})

	check(t, request(t.Context(), "POST", sales+"?item=tea&price=3.50", "sold\n"))
	prometheus.awaitData("count_over_time(chanwatch_targets[1m]) >= 3")
	if alerts := prometheus.firing(); len(alerts) > 0 {
		t.Errorf("a healthy service raises %v", alerts)
	}

	check(t, request(t.Context(), "POST", sales+"?item=cake&price=NaN", "sold\n"))
	go request(t.Context(), "POST", sales+"?item=jam&price=2.20", "") // Never answered.
	stuck := shop.claimAt(t, "partial-deadlock", "s.sales <- ")
	wantText(t, "the alert", prometheus.awaitAlert("ChanwatchDeadlock").Annotations["summary"],
		fmt.Sprintf("shop has stuck goroutines: 1 at shop/main.go:%d", stuck.line))
	wantPromtoolAccepts(t, address)
	m.signal(syscall.SIGINT)
	m.conclude().wantExactly(t, stuck)
}

// serveKubeState stands in for kube-state-metrics. Each pod is the canary of a rollout of its own name.
func serveKubeState(t *testing.T, pods ...string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for _, pod := range pods {
			fmt.Fprintf(w, `kube_pod_container_info{namespace="shops",pod="%s-5d9c7-x2k",container="app",container_id="containerd://%s"} 1`+"\n",
				pod, containerIDOf(pod))
		}
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func analysisQuery(t *testing.T, rollout string) string {
	t.Helper()
	var spec struct {
		Args    []struct{ Name, Value string }
		Metrics [1]struct {
			Provider struct{ Prometheus struct{ Query string } }
		}
	}
	decodeManifest(t, "analysis-template.yaml", ".spec", &spec)
	given := map[string]string{"namespace": "shops", "rollout": rollout, "hash": "5d9c7", "container": "app"}
	query := spec.Metrics[0].Provider.Prometheus.Query
	for _, arg := range spec.Args {
		query = strings.ReplaceAll(query, "{{args."+arg.Name+"}}", given[arg.Name]+arg.Value)
	}
	return query
}

func dashboardQueries(t *testing.T) (queries []string) {
	t.Helper()
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	check(t, json.Unmarshal([]byte(readFile(t, deployFile(t, "dashboard.json"))), &dashboard))
	grafana := strings.NewReplacer("$instance", ".*", "$executable", ".*", "$__rate_interval", "5m", "$__range", "6h")
	for _, panel := range dashboard.Panels {
		if len(panel.Targets) == 0 {
			t.Errorf("the panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			queries = append(queries, grafana.Replace(target.Expr))
		}
	}
	return queries
}

func TestPrometheusOnANode(t *testing.T) {
	t.Parallel()
	node := newKubeNode(t)
	node.startPod("healthy", mill.binary(t))
	node.startPod("idle", puppet.binary(t))
	stuck, faulty := node.startPod("stuck", mill.binary(t)), node.startPod("faulty", mill.binary(t))
	m := startMonitor(t, "watch", statusFindings, []string{"--cgroup", node.kubepods(), "--metrics", "0", "--budget", "20%", anyPause})
	address := m.awaitScrapeAddress()
	prometheus := startPrometheus(t, map[string]string{
		"chanwatch": address,
		"kube":      serveKubeState(t, "healthy", "idle", "stuck", "faulty", "unwatched"),
	})
	m.await("all four processes", func() bool { return len(m.report().processes) == 4 })
	stuck.order("hang")
	faulty.order("fault")
	for alert, pod := range map[string]string{"ChanwatchDeadlock": "stuck", "ChanwatchSafetyFault": "faulty"} {
		if labels := prometheus.awaitAlert(alert).Labels; labels["container"] != containerIDOf(pod) {
			t.Errorf("%s is not of the %s container: %v", alert, pod, labels)
		}
	}

	// A misspelt name is no error to Prometheus, and some queries fall back to 0.
	exposition := wantPromtoolAccepts(t, address)
	for _, file := range []string{"alerts.yml", "dashboard.json", "analysis-template.yaml"} {
		for _, name := range regexp.MustCompile(`chanwatch_\w+`).FindAllString(readFile(t, deployFile(t, file)), -1) {
			wantText(t, "the exposition, for "+file+",", exposition, "# TYPE "+name+" ")
		}
	}
	for _, query := range dashboardQueries(t) {
		prometheus.awaitData(query)
	}

	prometheus.awaitData("(" + analysisQuery(t, "healthy") + ") == 0")
	for rollout, value := range map[string]string{"stuck": "1", "faulty": "1", "idle": "-1", "unwatched": "-1", "absent": ""} {
		want := map[string]string{containerIDOf(rollout): value}
		if value == "" {
			want = nil
		}
		if got := prometheus.query(analysisQuery(t, rollout), "container"); !maps.Equal(got, want) {
			t.Errorf("the analysis of the %s canary gives %v, want %v", rollout, got, want)
		}
	}
	m.signal(syscall.SIGTERM)
	m.conclude().wantExactly(t, millHang(t), millFault(t))
}
