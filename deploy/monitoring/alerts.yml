# Prometheus alert rules. docs/operating.md says what to do for each.
# RouterDown expects the scrape job to be named bdi-router.
groups:
  - name: bdi-router
    rules:
      - alert: RouterDown
        expr: up{job="bdi-router"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: The router cannot be scraped.}
      - alert: RouterNotReady
        expr: bdi_router_ready == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: The router's store is not sound or not current.}
      - alert: RouterNoQuorum
        expr: max without (instance, pod) (bdi_router_current) == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "No node is current, so nothing is stored or delivered."}
      - alert: RouterNodeDead
        expr: max without (instance, pod, state) (bdi_router_nodes{state="dead"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A node is away, and the loss of another may stop the router."}
      - alert: RouterWorkMoving
        expr: changes(bdi_router_leases_held[30m]) > 10
        labels: {severity: warning}
        annotations: {summary: Work keeps moving between the nodes.}
      - alert: RouterCommitsFailing
        expr: increase(bdi_router_commit_failures_total[5m]) > 0
        labels: {severity: critical}
        annotations: {summary: The store did not confirm a write.}
      - alert: RouterCommitsSlow
        expr: histogram_quantile(0.9, sum without (log) (rate(bdi_router_commit_seconds_bucket[5m]))) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations: {summary: One commit in ten takes over 250 ms.}
      - alert: RouterDiskAlmostFull
        expr: bdi_router_disk_room_bytes < 2^30
        for: 1m
        labels: {severity: critical}
        annotations: {summary: Less than 1 GiB is left before publishes are refused.}
      - alert: RouterDiskFilling
        expr: predict_linear(bdi_router_disk_room_bytes[6h], 2 * 86400) < 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: At this pace the disk is full within two days.}
      - alert: RouterBudgetAlmostUsed
        expr: bdi_router_stored_bytes / bdi_router_budget_bytes > 0.85
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.log }} log has used over 85% of its budget."}
      - alert: RouterCallsFailing
        expr: >-
          sum without (call, status) (rate(bdi_router_calls_total{status=~"5.."}[5m]))
          / sum without (call, status) (rate(bdi_router_calls_total[5m])) > 0.02
        for: 10m
        labels: {severity: critical}
        annotations: {summary: Over 2% of calls get a 5xx.}
      - alert: RouterDeliveryLagging
        expr: bdi_router_lag_seconds{condition="flowing"} > 300
        for: 15m
        labels: {severity: warning}
        annotations: {summary: A subscription whose sink works is over five minutes behind.}
      - alert: RouterSinksFailing
        expr: >-
          bdi_router_open_breakers >= 5
          and bdi_router_open_breakers / sum without (condition) (bdi_router_push_subscriptions) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Over a quarter of all sinks have an open breaker.}
      - alert: RouterDeadLetters
        expr: increase(bdi_router_given_up_total[1h]) > 0
        labels: {severity: info}
        annotations: {summary: Notifications have become dead letters.}
      - alert: RouterJobsDelayed
        expr: rate(bdi_router_job_firings_total{result="delayed"}[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: Jobs are due and cannot be published.}
      - alert: RouterPeerDown
        expr: bdi_router_peer_up == 0 or bdi_router_peer_silence_seconds > 300
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "Peer {{ $labels.peer }} is not heard."}
      - alert: RouterRegisterFailing
        expr: increase(bdi_router_register_failures_total[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.register }} register does not answer."}
      - alert: RouterCertificateExpiring
        expr: bdi_router_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations: {summary: The TLS certificate in use expires within 14 days.}
      - alert: RouterFilesRunningOut
        expr: process_open_fds{job="bdi-router"} / process_max_fds > 0.8
        for: 5m
        labels: {severity: warning}
        annotations: {summary: Over 80% of the limit on open files is in use.}
