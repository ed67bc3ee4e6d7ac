# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a proof fires at once and ends with its process, and a suspicion never fires
    interval: 1m
    input_series:
      - series: chanwatch_deadlocked_goroutines{executable="/shop", site="shop/main.go:52", certainty="proven"}
        values: _ _ 3 3 stale
      - series: chanwatch_deadlocked_goroutines{executable="/shop", site="shop/main.go:70", certainty="suspected"}
        values: 5x10
    alert_rule_test:
      - {alertname: ChanwatchDeadlock, eval_time: 1m}
      - alertname: ChanwatchDeadlock
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, executable: /shop, site: "shop/main.go:52", certainty: proven}
            exp_annotations: {summary: "/shop has stuck goroutines: 3 at shop/main.go:52"}
      - {alertname: ChanwatchDeadlock, eval_time: 4m}

  - name: a fault fires if it begins a series, begins it again in a new process, or adds to it
    interval: 1m
    input_series:
      - series: chanwatch_safety_faults_total{executable="/shop", site="shop/main.go:9", kind="double-close"}
        values: _ 1x17 stale _x10 1x19 2x20
    alert_rule_test:
      - alertname: ChanwatchSafetyFault
        eval_time: 1m
        exp_alerts: &fault
          - exp_labels: {severity: critical, executable: /shop, site: "shop/main.go:9", kind: double-close}
            exp_annotations: {summary: "/shop had a double-close at shop/main.go:9"}
      - {alertname: ChanwatchSafetyFault, eval_time: 15m}
      - {alertname: ChanwatchSafetyFault, eval_time: 32m, exp_alerts: *fault}
      - {alertname: ChanwatchSafetyFault, eval_time: 45m}
      - {alertname: ChanwatchSafetyFault, eval_time: 52m, exp_alerts: *fault}
      - {alertname: ChanwatchSafetyFault, eval_time: 65m}

  - name: steady growth is a leak, and one burst is not
    interval: 1m
    input_series:
      - series: chanwatch_deadlocked_goroutines{executable="/shop", site="steady.go:1", certainty="proven"}
        values: 1+2x60
      - series: chanwatch_deadlocked_goroutines{executable="/shop", site="burst.go:1", certainty="proven"}
        values: 1 500x60
      - series: chanwatch_pinned_bytes{executable="/shop", site="steady.go:1"}
        values: 0+8388608x60
    alert_rule_test:
      - {alertname: ChanwatchLeakGrowing, eval_time: 20m}
      - alertname: ChanwatchLeakGrowing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, executable: /shop, site: "steady.go:1", certainty: proven}
            exp_annotations: {summary: "/shop keeps leaking goroutines at steady.go:1 (proven)"}
      - {alertname: ChanwatchMemoryPinned, eval_time: 20m}
      - alertname: ChanwatchMemoryPinned
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, executable: /shop, site: "steady.go:1"}
            exp_annotations: {summary: "Goroutines stuck at steady.go:1 pin 320MiB of /shop"}

  - name: a pile-up fires while it lasts, and a pool that fills does not
    interval: 1m
    input_series:
      - series: chanwatch_piled_up_goroutines{executable="/shop", site="ticker.go:1"}
        values: 100+50x10 stale
      - series: chanwatch_piled_up_goroutines{executable="/shop", site="pool.go:1"}
        values: 20 40 60 stale
    alert_rule_test:
      - {alertname: ChanwatchPileUp, eval_time: 2m}
      - alertname: ChanwatchPileUp
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, executable: /shop, site: "ticker.go:1"}
            exp_annotations: {summary: "Goroutines of /shop keep piling up: 400 at ticker.go:1"}
      - {alertname: ChanwatchPileUp, eval_time: 12m}

  - name: an agent that stays down fires, and one that restarts does not
    interval: 1m
    input_series:
      - {series: 'up{job="chanwatch", instance="a"}', values: 1 0x10}
      - {series: 'up{job="chanwatch", instance="b"}', values: 1x4 0 0 1x4}
      - {series: 'up{job="node", instance="c"}', values: 0x10}
    alert_rule_test:
      - alertname: ChanwatchDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: chanwatch, instance: a}
            exp_annotations: {summary: chanwatch cannot be scraped on a}

  - name: so does a job with no agents
    interval: 1m
    alert_rule_test:
      - alertname: ChanwatchDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: chanwatch}
            exp_annotations: {summary: chanwatch cannot be scraped on any host}

  - name: one empty node is no fault, and an empty fleet is
    interval: 1m
    input_series:
      - {series: 'chanwatch_targets{job="chanwatch", instance="a"}', values: 0x60}
      - {series: 'chanwatch_targets{job="chanwatch", instance="b"}', values: 4x20 0x40}
    alert_rule_test:
      - {alertname: ChanwatchWatchesNothing, eval_time: 20m}
      - alertname: ChanwatchWatchesNothing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: chanwatch}
            exp_annotations: {summary: "No agent watches any process: check --cgroup and --exe"}

  - name: processes that are refused before the first scrape or later, or that get no verdict
    interval: 1m
    input_series:
      - {series: 'chanwatch_target_failures_total{instance="a"}', values: 2x30 3x10}
      - {series: 'chanwatch_target_failures_total{instance="b"}', values: 0x40}
      - {series: 'chanwatch_targets_inconclusive{instance="a"}', values: 2x40}
      - {series: 'chanwatch_targets_inconclusive{instance="b"}', values: 0x15 1x5 0x20}
      - {series: 'chanwatch_own_errors_total{instance="a"}', values: 0x10 1x10}
    alert_rule_test:
      - alertname: ChanwatchCannotWatch
        eval_time: 1m
        exp_alerts: &refused
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "chanwatch on a could not watch a process: its log says why"}
      - {alertname: ChanwatchCannotWatch, eval_time: 20m}
      - {alertname: ChanwatchCannotWatch, eval_time: 32m, exp_alerts: *refused}
      - alertname: ChanwatchBlind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: chanwatch on a reaches no verdict on 2 of its processes}
      - {alertname: ChanwatchOwnError, eval_time: 10m}
      - alertname: ChanwatchOwnError
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: info, instance: a}
            exp_annotations: {summary: "chanwatch on a has a model-mismatch or retracted finding, which is its own bug"}

  - name: only an agent that has a budget can exceed it
    interval: 1m
    input_series:
      - {series: 'chanwatch_cost_seconds_total{instance="over"}', values: 0+3x60}
      - {series: 'chanwatch_budget_seconds_total{instance="over"}', values: 0+2x60}
      - {series: 'chanwatch_budget_used_ratio{instance="over"}', values: 1.5x60}
      - {series: 'chanwatch_cost_seconds_total{instance="within"}', values: 0+1x60}
      - {series: 'chanwatch_budget_seconds_total{instance="within"}', values: 0+2x60}
      - {series: 'chanwatch_budget_used_ratio{instance="within"}', values: 0.5x60}
      - {series: 'chanwatch_cost_seconds_total{instance="unlimited"}', values: 0+9x60}
      - {series: 'chanwatch_budget_seconds_total{instance="unlimited"}', values: 0x60}
    alert_rule_test:
      - alertname: ChanwatchOverBudget
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, instance: over}
            exp_annotations: {summary: chanwatch on over costs more than its --budget}
