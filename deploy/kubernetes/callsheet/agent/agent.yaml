# Jobs run inside this container, so build its image from Callsheet's, with your programs added.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: callsheet-agent
spec:
  updateStrategy: {type: OnDelete}  # A new pod ends the jobs of the old one: drain the node, then delete its pod.
  template:
    spec:
      nodeSelector: {callsheet/agent: "true"}
      tolerations: [{key: callsheet/agent, operator: Exists}]
      hostNetwork: true  # Booked ports are the machine's, and the node is named after it.
      dnsPolicy: ClusterFirstWithHostNet
      shareProcessNamespace: true  # Something must reap what jobs leave behind.
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 120
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: data-folder
          image: localhost/callsheet
          imagePullPolicy: IfNotPresent
          command: [sh, -ec, "ln -sf /credentials/* /var/lib/callsheet; chown 999 /var/lib/callsheet"]
          securityContext: {runAsUser: 0, allowPrivilegeEscalation: false}
          volumeMounts:
            - &data {name: data, mountPath: /var/lib/callsheet}
            - &credentials {name: credentials, mountPath: /credentials}
      containers:
        - name: agent
          image: localhost/callsheet
          imagePullPolicy: IfNotPresent
          args: [agent, --stop-jobs, -f, /config/node.yaml]
          env:
            - {name: CALLSHEET_DATA_DIR, value: /var/lib/callsheet}
            - {name: CALLSHEET_HEALTH_ADDRESS, value: "127.0.0.1:8081"}
            - {name: CALLSHEET_SECRETS_DIR, value: /secrets}
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility,video"}
          # No liveness probe, which would end the jobs, and no limits, which the agent would advertise as its size.
          readinessProbe:
            httpGet: {host: 127.0.0.1, port: 8081, path: /readyz}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - *data
            - *credentials
            - {name: config, mountPath: /config}
            - {name: secrets, mountPath: /secrets}
      volumes:
        - {name: data, hostPath: {path: /var/lib/callsheet, type: DirectoryOrCreate}}
        - {name: credentials, secret: {secretName: callsheet-agent}}
        - {name: config, configMap: {name: callsheet-node}}
        - {name: secrets, secret: {secretName: callsheet-job-secrets, optional: true}}
