resources: [../any-service]
nameSuffix: -bundle-lifecycle
labels:
  - {pairs: {app.kubernetes.io/component: bundle-lifecycle}, includeSelectors: true}
