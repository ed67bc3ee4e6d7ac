# Judges an Argo Rollouts canary from the node agents' metrics. kube-state-metrics says which containers it has.
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: chanwatch
spec:
  args:
    - name: prometheus # Its URL.
    - name: namespace
    - name: rollout
    - name: hash # The canary's pod template hash.
    - name: container # The name of the Go program's container.
    - name: window
      value: 10m
    - name: min-goroutines # A container that starts fewer within the window is idle.
      value: "100"
  metrics:
    - name: chanwatch
      initialDelay: "{{args.window}}"
      # One value for each container: its proven findings, 0 if it is healthy, or -1 if too little was seen.
      # When neither condition holds, the analysis is inconclusive and the rollout pauses.
      failureCondition: "any(result, {# > 0})"
      successCondition: "len(result) > 0 && all(result, {# == 0})"
      provider:
        prometheus:
          address: "{{args.prometheus}}"
          query: |
            (
              # Proven findings.
              sum by (container) (
                max_over_time(chanwatch_deadlocked_goroutines{certainty="proven"}[{{args.window}}])
                or max_over_time(chanwatch_safety_faults_total[{{args.window}}])
              ) > 0
              or
              # Busy and still watched, with no suspicion, by an agent that is not short of verdicts or of labels.
              0 * (
                sum by (container) (
                  increase(chanwatch_goroutines_started_total[{{args.window}}])
                  and on (instance, container) chanwatch_watched_processes > 0
                  unless on (container) chanwatch_deadlocked_goroutines{certainty="suspected"} > 0
                  unless on (container) chanwatch_piled_up_goroutines > 0
                  unless on (instance) chanwatch_targets_inconclusive > 0
                  unless on (instance) chanwatch_deadlocked_goroutines{site="other"} > 0
                  unless on (instance) chanwatch_piled_up_goroutines{site="other"} > 0
                  unless on (instance) chanwatch_safety_faults_total{site="other"} > 0
                ) >= {{args.min-goroutines}}
              )
              or
              # Any other container.
              -1 * group by (container) (label_replace(
                max_over_time(kube_pod_container_info{namespace="{{args.namespace}}"}[{{args.window}}]),
                "container", "$1", "container_id", ".+://(.+)"
              ))
            )
            and on (container) label_replace(
              max_over_time(kube_pod_container_info{
                namespace="{{args.namespace}}", pod=~"{{args.rollout}}-{{args.hash}}-.+",
                container="{{args.container}}", container_id!=""
              }[{{args.window}}]),
              "container", "$1", "container_id", ".+://(.+)"
            )
