apiVersion: apps/v1
kind: Deployment
metadata:
  name: tickwheel-executor
  labels: &labels
    app.kubernetes.io/name: tickwheel
    app.kubernetes.io/component: executor
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      # --drain-seconds, and about ten seconds more to stop what is left and leave. Raise the two together.
      terminationGracePeriodSeconds: 40
      automountServiceAccountToken: false
      # Kubernetes would otherwise add TICKWHEEL_* variables of its own.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: executor
          image: tickwheel
          # The demo's handlers. Name your own app, in an image built from this one.
          args: [executor, --app, "tickwheel_cli.demo.app:app", --drain-seconds, "25", --host, 0.0.0.0, --port, "8080"]
          envFrom:
            - configMapRef: {name: tickwheel}
            - secretRef: {name: tickwheel}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /health/live, port: http}
            periodSeconds: 2
            failureThreshold: 60
          # Never /health/ready: a restart does not mend an outage of Redis or Kafka.
          livenessProbe:
            httpGet: {path: /health/live, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /health/ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tickwheel-executor
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: tickwheel
      app.kubernetes.io/component: executor
