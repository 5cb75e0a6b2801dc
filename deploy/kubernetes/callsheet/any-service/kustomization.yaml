# What every service has. The label app.kubernetes.io/component says which one it is.
resources: [service.yaml]
labels:
  - {pairs: {app.kubernetes.io/name: callsheet}, includeSelectors: true}
