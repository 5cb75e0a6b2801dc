resources: [../any-service]
nameSuffix: -placer
labels:
  - {pairs: {app.kubernetes.io/component: placer}, includeSelectors: true}
patches:
  # Every replica keeps the whole fleet in memory.
  - target: {kind: Deployment}
    patch: |
      - op: replace
        path: /spec/template/spec/containers/0/resources
        value: {requests: {cpu: 500m, memory: 512Mi}, limits: {memory: 4Gi}}
