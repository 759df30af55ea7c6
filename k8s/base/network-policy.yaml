# Peers exchange pickles with no authentication: whoever reaches port 2101 can run code in the pod.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: openworld
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: openworld
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: openworld
      ports:
        - port: 2101
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - port: 9464
  egress:
    - to:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: openworld
      ports:
        - port: 2101
    # DNS, Kafka, its schema registry, PostgreSQL and PgBouncer. They may be outside the cluster.
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
        - {port: 9092, endPort: 9096}
        - {port: 8081}
        - {port: 5432}
        - {port: 6432}
