# Example rules. Simulated cards raise no alert; nor does a card that is merely in use.
groups:
  - name: fleetpeak
    rules:
      # No `for` on failures: fleetpeak has measured again before it says so.
      - alert: FleetpeakGpuFailed
        expr: fleetpeak_gpu_finding{severity="fail", simulated="false"} == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.host }} GPU {{ $labels.gpu }} failed: {{ $labels.code }}"

      - alert: FleetpeakNodeFailed
        expr: fleetpeak_node_finding{severity="fail", simulated="false"} == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.host }} failed: {{ $labels.code }}"

      - alert: FleetpeakGroupFailed
        expr: fleetpeak_run_finding{severity="fail", simulated="false"} == 1
        labels:
          severity: critical
        annotations:
          summary: "A group of nodes failed: {{ $labels.code }}; see 'fleetpeak defects'"

      # Long enough for the next check to have taken it back.
      - alert: FleetpeakGpuWarning
        expr: fleetpeak_gpu_finding{severity="warn", code!~"stale|unrated", simulated="false"} == 1
        for: 7h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.host }} GPU {{ $labels.gpu }} has a lasting warning: {{ $labels.code }}"

      - alert: FleetpeakDriverError
        expr: >
          max by (host) (
            fleetpeak_node_finding{code="driver_error", simulated="false"}
            or fleetpeak_gpu_finding{code="driver_error", simulated="false"}
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The driver or CUDA does not start on {{ $labels.host }}"

      # Cards that are only inspected never turn stale, so their alert cannot stand in for this one.
      - alert: FleetpeakNodeSilent
        expr: max by (host) (fleetpeak_node_finding{code="stale", simulated="false"})
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.host }} has stopped reporting"

      - alert: FleetpeakGpusStale
        expr: >
          count by (host) (fleetpeak_gpu_finding{code="stale", simulated="false"})
          unless on (host) fleetpeak_node_finding{code="stale", simulated="false"}
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} of the GPUs of {{ $labels.host }} have had no recent test under load"

      # A card that has only been inspected has no age. It gets as long as any other has before it turns stale.
      - alert: FleetpeakGpusNeverLoaded
        expr: >
          count by (host) (
            fleetpeak_gpu_finding{code="incomplete", severity="untested", simulated="false"}
            unless on (UUID) fleetpeak_gpu_age_seconds
          )
        for: 48h
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} of the GPUs of {{ $labels.host }} have never been tested under load"

      - alert: FleetpeakDrainHalted
        expr: fleetpeak_drain_halted == 1
        labels:
          severity: critical
        annotations:
          summary: "So many nodes fail that fleetpeak has stopped draining; look for a common cause"

      - alert: FleetpeakCannotStore
        expr: fleetpeak_store_writable == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "The fleetpeak coordinator cannot store results; see its log and its disk"

      # Every other alert goes quiet with the coordinator.
      - alert: FleetpeakCoordinatorDown
        expr: absent(up{job="fleetpeak"} == 1)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Prometheus cannot scrape the fleetpeak coordinator"
