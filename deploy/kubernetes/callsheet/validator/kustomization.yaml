resources: [../any-service]
nameSuffix: -validator
labels:
  - {pairs: {app.kubernetes.io/component: validator}, includeSelectors: true}
