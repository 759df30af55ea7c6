apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: openworld-web
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: openworld-web
  policyTypes: [Ingress, Egress]
  ingress:
    # Give this label to the namespaces of your agents, your collector and your ingress controller.
    - from:
        - namespaceSelector:
            matchLabels:
              openworld-client: "true"
      ports:
        - port: 8765
  egress:
    # DNS, PostgreSQL and PgBouncer.
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
        - {port: 5432}
        - {port: 6432}
