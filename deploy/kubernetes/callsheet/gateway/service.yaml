# Plain HTTP: put an Ingress with TLS in front of it.
apiVersion: v1
kind: Service
metadata:
  name: callsheet
spec:
  selector: {app.kubernetes.io/name: callsheet}
  ports: [{name: http, port: 8080, targetPort: http}]
