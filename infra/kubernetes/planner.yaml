apiVersion: apps/v1
kind: Deployment
metadata:
  name: tickwheel-planner
  labels: &labels
    app.kubernetes.io/name: tickwheel
    app.kubernetes.io/component: planner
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
      # The pause before SIGTERM, and up to ten seconds to finish requests and leave.
      terminationGracePeriodSeconds: 30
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
        - name: planner
          image: tickwheel
          args: [planner, --host, 0.0.0.0, --port, "8080", --grpc-port, "50051"]
          envFrom:
            - configMapRef: {name: tickwheel}
            - secretRef: {name: tickwheel}
            - secretRef: {name: tickwheel-admin}
          ports:
            - {name: http, containerPort: 8080}
            - {name: grpc, containerPort: 50051}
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
          lifecycle:
            # Keeps answering until the Service has stopped sending requests here.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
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
  name: tickwheel-planner
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: tickwheel
      app.kubernetes.io/component: planner
---
apiVersion: v1
kind: Service
metadata:
  name: tickwheel
spec:
  selector:
    app.kubernetes.io/name: tickwheel
    app.kubernetes.io/component: planner
  ports:
    - {name: http, port: 8080, targetPort: http}
    - {name: grpc, port: 50051, targetPort: grpc}
