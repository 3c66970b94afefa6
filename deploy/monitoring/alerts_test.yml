# Run with: promtool test rules alerts_test.yml
# Each alert fires for the instance or job "sick", and not for "well".
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="bdi-router",instance="sick"}', values: '0x9'}
      - {series: 'up{job="bdi-router",instance="well"}', values: '1x9'}
    alert_rule_test:
      - alertname: RouterDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: bdi-router, instance: sick, severity: critical}
            exp_annotations: {summary: The router cannot be scraped.}
  - interval: 1m
    input_series:
      - {series: 'bdi_router_ready{job="bdi-router",instance="sick"}', values: '0x9'}
      - {series: 'bdi_router_ready{job="bdi-router",instance="well"}', values: '1x9'}
    alert_rule_test:
      - alertname: RouterNotReady
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: bdi-router, instance: sick, severity: critical}
            exp_annotations: {summary: The router's store is not sound or not current.}
  - interval: 1m
    input_series:
      - {series: 'bdi_router_current{job="sick",instance="a"}', values: '0x9'}
      - {series: 'bdi_router_current{job="sick",instance="b"}', values: '0x9'}
      - {series: 'bdi_router_current{job="well",instance="a"}', values: '0x9'}
      - {series: 'bdi_router_current{job="well",instance="b"}', values: '1x9'}
    alert_rule_test:
      - alertname: RouterNoQuorum
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: sick, severity: critical}
            exp_annotations: {summary: "No node is current, so nothing is stored or delivered."}
  - interval: 1m
    input_series:
      - {series: 'bdi_router_nodes{job="sick",instance="a",state="dead"}', values: '1x9'}
      - {series: 'bdi_router_nodes{job="sick",instance="b",state="dead"}', values: '1x9'}
      - {series: 'bdi_router_nodes{job="well",instance="a",state="dead"}', values: '0 1 1 0 0 0 0 1 1 1'}
      - {series: 'bdi_router_nodes{job="well",instance="a",state="alive"}', values: '3 2 2 3 3 3 3 2 2 2'}
    alert_rule_test:
      - alertname: RouterNodeDead
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: sick, severity: warning}
            exp_annotations: {summary: "A node is away, and the loss of another may stop the router."}
  - interval: 1m
    input_series:
      - {series: 'bdi_router_leases_held{job="bdi-router",instance="sick"}', values: '2 0 2 0 2 0 2 0 2 0 2 0 2'}
      - {series: 'bdi_router_leases_held{job="bdi-router",instance="well"}', values: '2 3 2 0 2 3 2 2 2 2 2 2 2'}
    alert_rule_test:
      - alertname: RouterWorkMoving
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: bdi-router, instance: sick, severity: warning}
            exp_annotations: {summary: Work keeps moving between the nodes.}
  - interval: 1m
    input_series:
      - {series: 'bdi_router_commit_failures_total{job="bdi-router",instance="sick"}', values: '0 0 0 1 1 1'}
      - {series: 'bdi_router_commit_failures_total{job="bdi-router",instance="well"}', values: '3x9'}
    alert_rule_test:
      - alertname: RouterCommitsFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: bdi-router, instance: sick, severity: critical}
            exp_annotations: {summary: The store did not confirm a write.}
  - interval: 1m
    input_series:
      - {series: 'bdi_router_commit_seconds_bucket{job="bdi-router",instance="sick",log="audit",le="0.25"}', values: '0+80x30'}
      - {series: 'bdi_router_commit_seconds_bucket{job="bdi-router",instance="sick",log="audit",le="0.5"}', values: '0+100x30'}
      - {series: 'bdi_router_commit_seconds_bucket{job="bdi-router",instance="sick",log="audit",le="+Inf"}', values: '0+100x30'}
      - {series: 'bdi_router_commit_seconds_bucket{job="bdi-router",instance="well",log="audit",le="0.25"}', values: '0+99x30'}
      - {series: 'bdi_router_commit_seconds_bucket{job="bdi-router",instance="well",log="audit",le="0.5"}', values: '0+100x30'}
      - {series: 'bdi_router_commit_seconds_bucket{job="bdi-router",instance="well",log="audit",le="+Inf"}', values: '0+100x30'}
    alert_rule_test:
      - alertname: RouterCommitsSlow
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: bdi-router, instance: sick, severity: warning}
            exp_annotations: {summary: One commit in ten takes over 250 ms.}
  - interval: 1m
    input_series:
      - {series: 'bdi_router_disk_room_bytes{job="bdi-router",instance="sick"}', values: '1e9x9'}
      - {series: 'bdi_router_disk_room_bytes{job="bdi-router",instance="well"}', values: '2e9x9'}
    alert_rule_test:
      - alertname: RouterDiskAlmostFull
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: bdi-router, instance: sick, severity: critical}
            exp_annotations: {summary: Less than 1 GiB is left before publishes are refused.}
  - interval: 1m
    input_series:
      - {series: 'bdi_router_disk_room_bytes{job="bdi-router",instance="sick"}', values: '20000000000-10000000x99'}
      - {series: 'bdi_router_disk_room_bytes{job="bdi-router",instance="well"}', values: '20000000000-1000000x99'}
    alert_rule_test:
      - alertname: RouterDiskFilling
        eval_time: 90m
        exp_alerts:
          - exp_labels: {job: bdi-router, instance: sick, severity: warning}
            exp_annotations: {summary: At this pace the disk is full within two days.}
  - interval: 1m
    input_series:
      - {series: 'bdi_router_stored_bytes{job="bdi-router",instance="sick",log="audit"}', values: '90x20'}
      - {series: 'bdi_router_budget_bytes{job="bdi-router",instance="sick",log="audit"}', values: '100x20'}
      - {series: 'bdi_router_stored_bytes{job="bdi-router",instance="well",log="audit"}', values: '80x20'}
      - {series: 'bdi_router_budget_bytes{job="bdi-router",instance="well",log="audit"}', values: '100x20'}
    alert_rule_test:
      - alertname: RouterBudgetAlmostUsed
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: bdi-router, instance: sick, severity: warning, log: audit}
            exp_annotations: {summary: The audit log has used over 85% of its budget.}
  - interval: 1m
    input_series:
      - {series: 'bdi_router_calls_total{job="bdi-router",instance="sick",call="a",status="200"}', values: '0+95x30'}
      - {series: 'bdi_router_calls_total{job="bdi-router",instance="sick",call="a",status="404"}', values: '0x30'}
      - {series: 'bdi_router_calls_total{job="bdi-router",instance="sick",call="a",status="507"}', values: '0+5x30'}
      - {series: 'bdi_router_calls_total{job="bdi-router",instance="well",call="a",status="200"}', values: '0+50x30'}
      - {series: 'bdi_router_calls_total{job="bdi-router",instance="well",call="a",status="404"}', values: '0+49x30'}
      - {series: 'bdi_router_calls_total{job="bdi-router",instance="well",call="a",status="507"}', values: '0+1x30'}
    alert_rule_test:
      - alertname: RouterCallsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: bdi-router, instance: sick, severity: critical}
            exp_annotations: {summary: Over 2% of calls get a 5xx.}
  - interval: 1m
    input_series:
      - {series: 'bdi_router_lag_seconds{job="bdi-router",instance="sick",condition="flowing"}', values: '0+60x30'}
      - {series: 'bdi_router_lag_seconds{job="bdi-router",instance="sick",condition="failing"}', values: '0x30'}
      - {series: 'bdi_router_lag_seconds{job="bdi-router",instance="well",condition="flowing"}', values: '2x30'}
      - {series: 'bdi_router_lag_seconds{job="bdi-router",instance="well",condition="failing"}', values: '9000x30'}
    alert_rule_test:
      - alertname: RouterDeliveryLagging
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: bdi-router, instance: sick, severity: warning, condition: flowing}
            exp_annotations: {summary: A subscription whose sink works is over five minutes behind.}
  - interval: 1m
    input_series:
      - {series: 'bdi_router_open_breakers{job="bdi-router",instance="sick"}', values: '6x20'}
      - {series: 'bdi_router_push_subscriptions{job="bdi-router",instance="sick",condition="failing"}', values: '6x20'}
      - {series: 'bdi_router_push_subscriptions{job="bdi-router",instance="sick",condition="flowing"}', values: '10x20'}
      - {series: 'bdi_router_open_breakers{job="bdi-router",instance="well"}', values: '6x20'}
      - {series: 'bdi_router_push_subscriptions{job="bdi-router",instance="well",condition="failing"}', values: '6x20'}
      - {series: 'bdi_router_push_subscriptions{job="bdi-router",instance="well",condition="flowing"}', values: '100x20'}
    alert_rule_test:
      - alertname: RouterSinksFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: bdi-router, instance: sick, severity: warning}
            exp_annotations: {summary: Over a quarter of all sinks have an open breaker.}
  - interval: 1m
    input_series:
      - {series: 'bdi_router_given_up_total{job="bdi-router",instance="sick"}', values: '0 0 2 2 2 2'}
      - {series: 'bdi_router_given_up_total{job="bdi-router",instance="well"}', values: '7x9'}
    alert_rule_test:
      - alertname: RouterDeadLetters
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: bdi-router, instance: sick, severity: info}
            exp_annotations: {summary: Notifications have become dead letters.}
  - interval: 1m
    input_series:
      - {series: 'bdi_router_job_firings_total{job="bdi-router",instance="sick",result="delayed"}', values: '0+60x30'}
      - {series: 'bdi_router_job_firings_total{job="bdi-router",instance="well",result="delayed"}', values: '0 5x30'}
    alert_rule_test:
      - alertname: RouterJobsDelayed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: bdi-router, instance: sick, severity: warning, result: delayed}
            exp_annotations: {summary: Jobs are due and cannot be published.}
  - interval: 1m
    input_series:
      - {series: 'bdi_router_peer_up{job="bdi-router",instance="sick",peer="port"}', values: '0x9'}
      - {series: 'bdi_router_peer_silence_seconds{job="bdi-router",instance="sick",peer="port"}', values: '200+60x9'}
      - {series: 'bdi_router_peer_up{job="bdi-router",instance="well",peer="port"}', values: '1 1 1 1 0 1'}
      - {series: 'bdi_router_peer_silence_seconds{job="bdi-router",instance="well",peer="port"}', values: '10x9'}
    alert_rule_test:
      - alertname: RouterPeerDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: bdi-router, instance: sick, severity: warning, peer: port}
            exp_annotations: {summary: Peer port is not heard.}
  - interval: 1m
    input_series:
      - {series: 'bdi_router_register_failures_total{job="bdi-router",instance="sick",register="association"}', values: '0+1x30'}
      - {series: 'bdi_router_register_failures_total{job="bdi-router",instance="well",register="association"}', values: '0 1x30'}
    alert_rule_test:
      - alertname: RouterRegisterFailing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: bdi-router, instance: sick, severity: warning, register: association}
            exp_annotations: {summary: The association register does not answer.}
  - interval: 1m
    input_series:
      - {series: 'bdi_router_certificate_expiry_timestamp_seconds{job="bdi-router",instance="sick"}', values: '864000x9'}
      - {series: 'bdi_router_certificate_expiry_timestamp_seconds{job="bdi-router",instance="well"}', values: '2592000x9'}
    alert_rule_test:
      - alertname: RouterCertificateExpiring
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: bdi-router, instance: sick, severity: warning}
            exp_annotations: {summary: The TLS certificate in use expires within 14 days.}
  - interval: 1m
    input_series:
      - {series: 'process_open_fds{job="bdi-router",instance="sick"}', values: '900x9'}
      - {series: 'process_max_fds{job="bdi-router",instance="sick"}', values: '1024x9'}
      - {series: 'process_open_fds{job="bdi-router",instance="well"}', values: '500x9'}
      - {series: 'process_max_fds{job="bdi-router",instance="well"}', values: '1024x9'}
    alert_rule_test:
      - alertname: RouterFilesRunningOut
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: bdi-router, instance: sick, severity: warning}
            exp_annotations: {summary: Over 80% of the limit on open files is in use.}
