# Prometheus alert rules for chanwatch's --metrics. The scrape job must be called chanwatch.
# After a change, run: promtool test rules alerts_test.yml
groups:
  - name: chanwatch-findings
    rules:
      # A proof does not flap, so there is nothing to wait for. Stranded goroutines are among these, and
      # those that linger only under --lingering.
      - alert: ChanwatchDeadlock
        expr: chanwatch_deadlocked_goroutines{certainty="proven"} > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.executable }} has stuck goroutines: {{ $value }} at {{ $labels.site }}"

      # A series begins with its first fault, which increase() alone would miss. A gap in the scrapes looks the same.
      - alert: ChanwatchSafetyFault
        expr: |
          increase(chanwatch_safety_faults_total[10m]) > 0
          or
          (chanwatch_safety_faults_total > 0 unless chanwatch_safety_faults_total offset 10m)
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.executable }} had a {{ $labels.kind }} at {{ $labels.site }}"

      # One burst holds the condition for 15 minutes, so only growth that goes on outlasts `for`.
      - alert: ChanwatchLeakGrowing
        expr: delta(chanwatch_deadlocked_goroutines[15m]) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.executable }} keeps leaking goroutines at {{ $labels.site }} ({{ $labels.certainty }})"

      # The series ends when the growth does, so a pool that fills within `for` never fires.
      - alert: ChanwatchPileUp
        expr: chanwatch_piled_up_goroutines > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Goroutines of {{ $labels.executable }} keep piling up: {{ $value }} at {{ $labels.site }}"

      - alert: ChanwatchMemoryPinned
        expr: chanwatch_pinned_bytes > 256 * 1024 * 1024
        labels:
          severity: warning
        annotations:
          summary: "Goroutines stuck at {{ $labels.site }} pin {{ $value | humanize1024 }}B of {{ $labels.executable }}"

  # While one of these fires, silence from the rules above does not mean health.
  - name: chanwatch-agent
    rules:
      - alert: ChanwatchDown
        expr: up{job="chanwatch"} == 0 or absent(up{job="chanwatch"})
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: 'chanwatch cannot be scraped on {{ or $labels.instance "any host" }}'

      # By job, since one node of a cluster may well run no Go.
      - alert: ChanwatchWatchesNothing
        expr: sum by (job) (chanwatch_targets) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "No agent watches any process: check --cgroup and --exe"

      - alert: ChanwatchCannotWatch
        expr: |
          increase(chanwatch_target_failures_total[15m]) > 0
          or
          (chanwatch_target_failures_total > 0 unless last_over_time(chanwatch_target_failures_total[1h] offset 15m))
        labels:
          severity: warning
        annotations:
          summary: "chanwatch on {{ $labels.instance }} could not watch a process: its log says why"

      - alert: ChanwatchBlind
        expr: chanwatch_targets_inconclusive > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "chanwatch on {{ $labels.instance }} reaches no verdict on {{ $value }} of its processes"

      # The ratio is absent when the budget is unlimited.
      - alert: ChanwatchOverBudget
        expr: |
          rate(chanwatch_cost_seconds_total[15m]) > rate(chanwatch_budget_seconds_total[15m])
          and chanwatch_budget_used_ratio
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "chanwatch on {{ $labels.instance }} costs more than its --budget"

      - alert: ChanwatchOwnError
        expr: chanwatch_own_errors_total > 0
        labels:
          severity: info
        annotations:
          summary: "chanwatch on {{ $labels.instance }} has a model-mismatch or retracted finding, which is its own bug"
