resources: [../any-service]
nameSuffix: -scheduler
labels:
  - {pairs: {app.kubernetes.io/component: scheduler}, includeSelectors: true}
