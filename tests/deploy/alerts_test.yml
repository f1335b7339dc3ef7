rule_files:
  - ../../deploy/prometheus/alerts.yml
evaluation_interval: 1m

tests:
  - name: a failure fires at once and ends with its finding, unless it is simulated
    interval: 1m
    input_series:
      - series: fleetpeak_gpu_finding{host="a", gpu="5", code="wrong_result", severity="fail", simulated="false"}
        values: 1 1 stale
      - series: fleetpeak_gpu_finding{host="b", gpu="0", code="wrong_result", severity="fail", simulated="true"}
        values: 1x5
      - series: fleetpeak_gpu_finding{host="c", gpu="0", code="low_clock", severity="warn", simulated="false"}
        values: 1x5
      - series: fleetpeak_node_finding{host="d", code="missing_gpu", severity="fail", simulated="false"}
        values: 1x5
      - series: fleetpeak_node_finding{host="e", code="missing_gpu", severity="fail", simulated="true"}
        values: 1x5
      - series: fleetpeak_node_finding{host="f", code="node_missing", severity="untested", simulated="false"}
        values: 1x5
    alert_rule_test:
      - alertname: FleetpeakGpuFailed
        eval_time: 0m
        exp_alerts:
          - exp_labels: {host: a, gpu: "5", code: wrong_result, severity: critical, simulated: "false"}
            exp_annotations: {summary: "a GPU 5 failed: wrong_result"}
      - {alertname: FleetpeakGpuFailed, eval_time: 3m}
      - alertname: FleetpeakNodeFailed
        eval_time: 0m
        exp_alerts:
          - exp_labels: {host: d, code: missing_gpu, severity: critical, simulated: "false"}
            exp_annotations: {summary: "d failed: missing_gpu"}

  - name: only a warning that outlasts the next check fires
    interval: 1m
    input_series:
      - series: fleetpeak_gpu_finding{host="a", gpu="1", code="low_clock", severity="warn", simulated="false"}
        values: 1x430
      - series: fleetpeak_gpu_finding{host="b", gpu="1", code="low_clock", severity="warn", simulated="false"}
        values: 1x390 stale
      - series: fleetpeak_gpu_finding{host="c", gpu="1", code="unrated", severity="warn", simulated="false"}
        values: 1x430
      - series: fleetpeak_gpu_finding{host="d", gpu="1", code="gpu_busy", severity="untested", simulated="false"}
        values: 1x430
      - series: fleetpeak_gpu_finding{host="e", gpu="1", code="low_clock", severity="warn", simulated="true"}
        values: 1x430
    alert_rule_test:
      - {alertname: FleetpeakGpuWarning, eval_time: 390m}
      - alertname: FleetpeakGpuWarning
        eval_time: 425m
        exp_alerts:
          - exp_labels: {host: a, gpu: "1", code: low_clock, severity: warning, simulated: "false"}
            exp_annotations: {summary: "a GPU 1 has a lasting warning: low_clock"}

  - name: stale cards and a broken driver give one alert a node
    interval: 1m
    input_series:
      - series: fleetpeak_gpu_finding{host="a", gpu="0", code="stale", severity="untested", simulated="false"}
        values: 1x70
      - series: fleetpeak_gpu_finding{host="a", gpu="1", code="stale", severity="untested", simulated="false"}
        values: 1x70
      - series: fleetpeak_node_finding{host="b", code="driver_error", severity="untested", simulated="false"}
        values: 1x70
      - series: fleetpeak_gpu_finding{host="b", gpu="0", code="driver_error", severity="untested", simulated="false"}
        values: 1x70
      - series: fleetpeak_gpu_finding{host="c", gpu="0", code="gpu_busy", severity="untested", simulated="false"}
        values: 1x70
    alert_rule_test:
      - {alertname: FleetpeakGpusStale, eval_time: 50m}
      - alertname: FleetpeakGpusStale
        eval_time: 65m
        exp_alerts:
          - exp_labels: {host: a, severity: warning}
            exp_annotations: {summary: 2 of the GPUs of a have had no recent test under load}
      - {alertname: FleetpeakDriverError, eval_time: 10m}
      - alertname: FleetpeakDriverError
        eval_time: 20m
        exp_alerts:
          - exp_labels: {host: b, severity: warning}
            exp_annotations: {summary: The driver or CUDA does not start on b}

  - name: a silent node gives one alert, whether or not its cards are stale too
    interval: 1m
    input_series:
      - {series: 'fleetpeak_node_finding{host="a", code="stale", simulated="false"}', values: 1x70}
      - {series: 'fleetpeak_gpu_finding{host="a", gpu="0", code="stale", simulated="false"}', values: 1x70}
      - {series: 'fleetpeak_node_finding{host="b", code="stale", simulated="false"}', values: 1x70}
      - {series: 'fleetpeak_node_finding{host="c", code="stale", simulated="true"}', values: 1x70}
    alert_rule_test:
      - {alertname: FleetpeakGpusStale, eval_time: 65m}
      - {alertname: FleetpeakNodeSilent, eval_time: 50m}
      - alertname: FleetpeakNodeSilent
        eval_time: 65m
        exp_alerts:
          - exp_labels: {host: a, severity: warning}
            exp_annotations: {summary: a has stopped reporting}
          - exp_labels: {host: b, severity: warning}
            exp_annotations: {summary: b has stopped reporting}

  - name: a card that is inspected and never loaded
    interval: 5m
    input_series:
      - series: fleetpeak_gpu_finding{host="a", UUID="A", code="incomplete", severity="untested", simulated="false"}
        values: 1x600
      - series: fleetpeak_gpu_finding{host="b", UUID="B", code="incomplete", severity="untested", simulated="false"}
        values: 1x600
      - {series: 'fleetpeak_gpu_age_seconds{host="b", UUID="B", simulated="false"}', values: 60x600}
    alert_rule_test:
      - {alertname: FleetpeakGpusNeverLoaded, eval_time: 47h}
      - alertname: FleetpeakGpusNeverLoaded
        eval_time: 49h
        exp_alerts:
          - exp_labels: {host: a, severity: warning}
            exp_annotations: {summary: 1 of the GPUs of a have never been tested under load}

  - name: the coordinator's own state
    interval: 1m
    input_series:
      - series: fleetpeak_drain_halted
        values: 0 0 1
      - series: up{job="fleetpeak"}
        values: 1 0 0 1x6 0x10
    alert_rule_test:
      - {alertname: FleetpeakDrainHalted, eval_time: 1m}
      - alertname: FleetpeakDrainHalted
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: So many nodes fail that fleetpeak has stopped draining; look for a common cause
      - {alertname: FleetpeakCoordinatorDown, eval_time: 2m}
      - {alertname: FleetpeakCoordinatorDown, eval_time: 9m}
      - alertname: FleetpeakCoordinatorDown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: Prometheus cannot scrape the fleetpeak coordinator}

  - name: a group of nodes
    interval: 1m
    input_series:
      - {series: 'fleetpeak_run_finding{simulated="false",code="regression",severity="fail"}', values: "1"}
      - {series: 'fleetpeak_run_finding{simulated="false",code="incomplete",severity="untested"}', values: "1"}
    alert_rule_test:
      - eval_time: 0m
        alertname: FleetpeakGroupFailed
        exp_alerts:
          - exp_labels: {severity: critical, code: regression, simulated: "false"}
            exp_annotations: {summary: "A group of nodes failed: regression; see 'fleetpeak defects'"}

  - name: a coordinator that cannot store results
    interval: 1m
    input_series:
      - {series: fleetpeak_store_writable, values: 1 0 0 0 1}
    alert_rule_test:
      - {eval_time: 2m, alertname: FleetpeakCannotStore, exp_alerts: []}
      - eval_time: 3m
        alertname: FleetpeakCannotStore
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The fleetpeak coordinator cannot store results; see its log and its disk"}
