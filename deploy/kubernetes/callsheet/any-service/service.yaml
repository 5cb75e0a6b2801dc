apiVersion: apps/v1
kind: Deployment
metadata:
  name: callsheet
spec:
  template:
    metadata:
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8081"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {}}
      containers:
        - name: callsheet
          image: localhost/callsheet
          imagePullPolicy: IfNotPresent
          args: [service, $(SERVICE)]
          env:
            - {name: SERVICE, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app.kubernetes.io/component']"}}}
            - {name: CALLSHEET_DATA_DIR, value: /credentials}
            - {name: CALLSHEET_HEALTH_ADDRESS, value: "0.0.0.0:8081"}
          ports: [{name: health, containerPort: 8081}]
          startupProbe:
            httpGet: {port: health, path: /healthz}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {port: health, path: /healthz}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {port: health, path: /readyz}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: credentials, mountPath: /credentials}]
      volumes: [{name: credentials, secret: {secretName: callsheet-service}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: callsheet
spec:
  maxUnavailable: 1
  selector: {matchLabels: {}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: callsheet
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: callsheet}
  minReplicas: 2
  maxReplicas: 4
  metrics:
    # A replica uses one core at most.
    - type: Resource
      resource: {name: cpu, target: {type: AverageValue, averageValue: 600m}}
