resources: [../any-service]
nameSuffix: -inventory-aggregator
labels:
  - {pairs: {app.kubernetes.io/component: inventory-aggregator}, includeSelectors: true}
