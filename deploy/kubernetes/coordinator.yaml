# Needs the Secret "fleetpeak", with the keys token, tls.crt, tls.key and ca.crt: see docs/kubernetes.md.
apiVersion: v1
kind: Service
metadata:
  name: coordinator
  namespace: fleetpeak
spec:
  selector:
    app.kubernetes.io/name: fleetpeak-coordinator
  ports:
    - {name: grpc, port: 7420}
    - {name: https, port: 7421}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: coordinator
  namespace: fleetpeak
spec:
  # One process owns the database. Workers wait out a restart.
  replicas: 1
  serviceName: coordinator
  selector:
    matchLabels:
      app.kubernetes.io/name: fleetpeak-coordinator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fleetpeak-coordinator
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
        fsGroup: 10001
      containers:
        - name: coordinator
          image: fleetpeak
          args:
            - coordinator
            - --listen=0.0.0.0:7420
            - --http=0.0.0.0:7421
            - --db=/var/lib/fleetpeak/fleetpeak.db
            - --token-file=/etc/fleetpeak/token
            - --tls-cert=/etc/fleetpeak/tls.crt
            - --tls-key=/etc/fleetpeak/tls.key
          env:
            # The CUDA image would otherwise be given every card of its node.
            - {name: NVIDIA_VISIBLE_DEVICES, value: void}
          ports:
            - {name: grpc, containerPort: 7420}
            - {name: https, containerPort: 7421}
          # The kubelet's gRPC probe cannot speak TLS.
          startupProbe:
            httpGet: {scheme: HTTPS, port: https, path: /healthz}
            periodSeconds: 2
            failureThreshold: 150
          # Not /healthz: a restart does not empty a full disk, and the page and the metrics then say what is wrong.
          livenessProbe:
            tcpSocket: {port: https}
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: database, mountPath: /var/lib/fleetpeak}
            - {name: secret, mountPath: /etc/fleetpeak, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: secret
          secret: {secretName: fleetpeak, defaultMode: 0440}
        - name: scratch
          emptyDir: {}
  volumeClaimTemplates:
    # Block storage: SQLite's write-ahead log does not work on NFS.
    - metadata:
        name: database
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
