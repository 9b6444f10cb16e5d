rule_files: [rules.yml]

tests:
  - name: absence is told, but not a short restart
    interval: 1m
    input_series:
      - { series: 'cupo_store_degraded{instance="a"}', values: "0x9 stale _x2 0x9 stale" }
    alert_rule_test:
      - { eval_time: 12m, alertname: CupoAbsent }
      - eval_time: 30m
        alertname: CupoAbsent
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "No Cupo node has been scraped for 5 minutes, so nothing is watching the quotas." }

  - name: visits without spend are no silence, and nor is a new install
    interval: 5m
    input_series:
      - { series: 'cupo_store_degraded{instance="a"}', values: "0x240" }
      - { series: 'cupo_granted_calls_total{class="job"}', values: "0x240" }
      - { series: 'cupo_refused_calls_total{class="job"}', values: "0x240" }
      - { series: 'cupo_visits_total{class="person"}', values: "0x24 1+1x96 97x120" }
    alert_rule_test:
      - { eval_time: 1h, alertname: CupoSilent }
      - { eval_time: 10h, alertname: CupoSilent }
      - eval_time: 17h
        alertname: CupoSilent
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: Cupo has heard no call and no visit for 6 hours. }

  - name: two nodes raise one alert for a limit that runs out, and one when it has
    interval: 1m
    input_series:
      - { series: 'cupo_limit_exhaustion_timestamp_seconds{instance="a",provider="fines",per="month"}', values: "8400x40" }
      - { series: 'cupo_limit_exhaustion_timestamp_seconds{instance="b",provider="fines",per="month"}', values: "8400x40" }
      - { series: 'cupo_limit_remaining_units{instance="a",provider="fines",per="month"}', values: "50x30 0x10" }
      - { series: 'cupo_limit_remaining_units{instance="b",provider="fines",per="month"}', values: "50x30 0x10" }
      - { series: 'cupo_limit_remaining_units{instance="a",provider="fines",per="minute"}', values: "0x40" }
      - { series: 'cupo_limit_exhaustion_timestamp_seconds{instance="a",provider="lasts",per="day"}', values: "Inf+0x40" }
      - { series: 'cupo_limit_remaining_units{instance="a",provider="lasts",per="day"}', values: "50x40" }
    alert_rule_test:
      - eval_time: 20m
        alertname: CupoQuotaRunningOut
        exp_alerts:
          - exp_labels: { severity: warning, provider: fines, per: month }
            exp_annotations: { summary: "fines runs out in 2h 0m 0s, before its month ends." }
      - { eval_time: 20m, alertname: CupoQuotaExhausted }
      - { eval_time: 35m, alertname: CupoQuotaRunningOut }
      - eval_time: 35m
        alertname: CupoQuotaExhausted
        exp_alerts:
          - exp_labels: { severity: critical, provider: fines, per: month }
            exp_annotations: { summary: fines has spent its limit for the month. }

  - name: refusals matter when they reach people, or come from the provider
    interval: 1m
    input_series:
      - { series: 'cupo_refused_calls_total{provider="fines",class="crawler"}', values: "0+9x30" }
      - { series: 'cupo_refused_calls_total{provider="fines",class="person"}', values: "0x15 1+1x15" }
      - { series: 'cupo_provider_refusing{provider="fines"}', values: "0 1 0x13 1x15" }
    alert_rule_test:
      - { eval_time: 14m, alertname: CupoPeopleRefused }
      - { eval_time: 1m, alertname: CupoProviderRefusing }
      - eval_time: 25m
        alertname: CupoPeopleRefused
        exp_alerts:
          - exp_labels: { severity: critical, provider: fines }
            exp_annotations: { summary: Calls to fines that people wait for are being refused. }
      - eval_time: 25m
        alertname: CupoProviderRefusing
        exp_alerts:
          - exp_labels: { severity: critical, provider: fines }
            exp_annotations: { summary: fines itself says that the quota is spent. }

  - name: Cupo's own parts fail
    interval: 1m
    input_series:
      - { series: 'cupo_store_degraded{instance="a"}', values: "1x20" }
      - { series: 'cupo_kv_state{state="ok"}', values: "0x20" }
      - { series: 'cupo_kv_state{state="exhausted"}', values: "1x20" }
      - { series: cupo_undelivered_notices, values: "2x20" }
    alert_rule_test:
      - eval_time: 20m
        alertname: CupoStoreDegraded
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "The store of a is failing, so crawlers and jobs are slowed." }
      - eval_time: 20m
        alertname: CupoKVFailing
        exp_alerts:
          - exp_labels: { severity: warning, state: exhausted }
            exp_annotations: { summary: "Workers KV is exhausted, so the copy there is growing old." }
      - eval_time: 20m
        alertname: CupoNoticesUndelivered
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: Some of Cupo's own alerts have not reached their owners. }
