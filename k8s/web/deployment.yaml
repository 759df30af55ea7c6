apiVersion: apps/v1
kind: Deployment
metadata:
  name: openworld-web
spec:
  replicas: 2
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # they would be named OPENWORLD_*, as settings are
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: openworld
          image: openworld:0.1.0
          args: [serve, --no-job, --host=0.0.0.0, --port=8765]
          envFrom:
            - configMapRef:
                name: openworld-env
          env:
            - name: OPENWORLD_CONFIG
              value: /etc/openworld/config/openworld.toml
            # Add the name of your ingress.
            - name: OPENWORLD_SERVER_ALLOWED_HOSTS
              value: openworld-web,openworld-web.openworld,openworld-web.openworld.svc,openworld-web.openworld.svc.cluster.local
            - name: OPENWORLD_SERVER_READ_TOKEN_FILE
              value: /etc/openworld/tokens/read-token
            - name: OPENWORLD_SERVER_INTAKE_TOKEN_FILE
              value: /etc/openworld/tokens/intake-token
            - name: OPENWORLD_SERVER_TRIAGE_TOKEN_FILE
              value: /etc/openworld/tokens/triage-token
            - name: OPENWORLD_STATE
              value: /tmp/state  # never made: the state is the job's
            - name: TMPDIR
              value: /tmp
          ports:
            - name: http
              containerPort: 8765
          # No probe asks the database. In an outage all pods would go at once, and none could answer 503.
          startupProbe:
            httpGet: {path: /api/health, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /api/health, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /api/health, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 2Gi}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/openworld/config, readOnly: true}
            - {name: secrets, mountPath: /etc/openworld/secrets, readOnly: true}
            - {name: tokens, mountPath: /etc/openworld/tokens, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap:
            name: openworld-config
        - name: secrets
          secret:
            secretName: openworld
            defaultMode: 0440
            items:
              - {key: postgres-password, path: postgres-password}
        - name: tokens
          secret:
            secretName: openworld-web  # yours to create: see docs/operations/kubernetes.md
            defaultMode: 0440
        - name: tmp
          emptyDir: {sizeLimit: 4Gi}  # an export is written here whole
