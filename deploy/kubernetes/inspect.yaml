# Its own namespace, so that the other pods stay under the restricted standard: baseline, too, forbids privileged
# and hostPID. Needs a Secret "fleetpeak" here, with the keys token and ca.crt: see docs/kubernetes.md.
apiVersion: v1
kind: Namespace
metadata:
  name: fleetpeak-inspect
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: inspect
  namespace: fleetpeak-inspect
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: fleetpeak-inspect
  updateStrategy:
    # With the default of 1, a single broken node would hold up every other.
    rollingUpdate: {maxUnavailable: 25%}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fleetpeak-inspect
    spec:
      nodeSelector:
        nvidia.com/gpu.present: "true"
      # A node that is tainted or cordoned for a fault has to show that the fault is gone.
      tolerations:
        - operator: Exists
      # Other runtimes ignore NVIDIA_VISIBLE_DEVICES.
      runtimeClassName: nvidia
      # To see whether the fabric manager and IMEX run.
      hostPID: true
      terminationGracePeriodSeconds: 10
      automountServiceAccountToken: false
      containers:
        - name: inspect
          image: fleetpeak
          command:
            - bash
            - -c
            - |
              # In the background, because bash puts off a trap until a command in the foreground has ended.
              interruptibly() { "$@" & wait $!; }
              # It waits only a second, since a check or the driver may hang. The runtime kills what is left.
              trap 'jobs -p | xargs -r kill; sleep 1; exit 0' TERM
              loaded_driver() { cat /sys/module/nvidia/version 2>/dev/null; }
              first_driver=$(loaded_driver)
              last_status=
              # The pods of a rollout start together.
              interruptibly sleep $((RANDOM % PERIOD_SECONDS))
              while true; do
                # Only a new container gets the NVML that fits a new driver.
                driver=$(loaded_driver)
                if [[ -n $driver && $driver != "$first_driver" ]]; then exit 0; fi
                interruptibly fleetpeak "$@" >/tmp/inspect.new
                status=$?
                mv /tmp/inspect.new /tmp/inspect.txt
                # 288 like reports a day would bury the one that matters.
                if [[ $status != "$last_status" ]]; then cat /tmp/inspect.txt; fi
                last_status=$status
                interruptibly sleep "$PERIOD_SECONDS"
              done
            - inspect
          args:
            - run
            - --suite=inspect
            - --timeout=60
            - --db=/tmp/fleetpeak.db
            # The kubelet gives the volume's own folder mode 777, and fleetpeak runs nothing from such a folder.
            - --checks=/etc/fleetpeak-checks/..data
            - --coordinator=coordinator.fleetpeak.svc:7420
            - --token-file=/etc/fleetpeak/token
            - --tls-ca=/etc/fleetpeak/ca.crt
          env:
            - {name: PERIOD_SECONDS, value: "300"}
            - name: FLEETPEAK_HOST
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            # In the place of nvidia.com/gpu, which would take the cards from the jobs.
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
            # The image asks for a CUDA version, which an inspection does not need.
            - {name: NVIDIA_DISABLE_REQUIRE, value: "true"}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            # With CAP_SYSLOG and a hostPath alone, the device cgroup still refuses /dev/kmsg.
            privileged: true
            # Any other user would get none of the capabilities.
            runAsUser: 0
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: secret, mountPath: /etc/fleetpeak, readOnly: true}
            - {name: checks, mountPath: /etc/fleetpeak-checks, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: secret
          secret: {secretName: fleetpeak}
        - name: checks
          configMap: {name: checks, optional: true, defaultMode: 0555}
        - name: scratch
          emptyDir: {}
