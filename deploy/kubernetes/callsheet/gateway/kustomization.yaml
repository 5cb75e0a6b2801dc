resources: [../any-service, service.yaml]
nameSuffix: -gateway
labels:
  - {pairs: {app.kubernetes.io/component: gateway}, includeSelectors: true}
patches:
  - target: {kind: Deployment}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: CALLSHEET_HTTP_ADDRESS, value: "0.0.0.0:8080"}
      - op: add
        path: /spec/template/spec/containers/0/ports/-
        value: {name: http, containerPort: 8080}
