resources: [../any-service]
nameSuffix: -autoscaler
labels:
  - {pairs: {app.kubernetes.io/component: autoscaler}, includeSelectors: true}
