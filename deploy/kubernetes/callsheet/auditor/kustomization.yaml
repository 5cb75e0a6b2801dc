resources: [../any-service]
nameSuffix: -auditor
labels:
  - {pairs: {app.kubernetes.io/component: auditor}, includeSelectors: true}
