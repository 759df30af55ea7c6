apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: openworld
spec:
  serviceName: openworld
  replicas: 1  # change it together with OPENWORLD_CLUSTER_PEERS: see docs/operations/runbook.md
  # No process is ready until all have met, so starting them in turn would never end.
  podManagementPolicy: Parallel
  # All processes must run the same version and settings. Apply, then delete all pods at once.
  updateStrategy:
    type: OnDelete
  # A volume holds part of the state until a rescale has emptied it.
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Retain
    whenScaled: Retain
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # they would be named OPENWORLD_*, as settings are
      # Above the slowest drain: an epoch's queued records, and store.retry_seconds of an outage.
      terminationGracePeriodSeconds: 420
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: openworld
          image: openworld:0.1.0
          args: [run, $(SOURCE), --follow]
          envFrom:
            - configMapRef:
                name: openworld-env
          env:
            - name: OPENWORLD_CLUSTER_PROCESS_ID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['apps.kubernetes.io/pod-index']
            - name: OPENWORLD_CONFIG
              value: /etc/openworld/config/openworld.toml
            - name: OPENWORLD_STATE
              value: /var/lib/openworld/state
            - name: TMPDIR
              value: /tmp
          ports:
            - name: peers
              containerPort: 2101
            - name: metrics
              containerPort: 9464
          # Never probe the peers' port: Bytewax takes any connection there for a peer.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 3
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          # No CPU limit: one throttled process holds up all the others.
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 2Gi}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: state, mountPath: /var/lib/openworld}
            - {name: config, mountPath: /etc/openworld/config, readOnly: true}
            - {name: secrets, mountPath: /etc/openworld/secrets, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap:
            name: openworld-config
        - name: secrets
          secret:
            secretName: openworld  # yours to create: see docs/operations/kubernetes.md
            defaultMode: 0440
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]  # SQLite files: a block volume, not NFS
        resources:
          requests: {storage: 10Gi}
