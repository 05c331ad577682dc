apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: payments
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # While Redis is away no pod is ready, which should not block a drain.
  selector:
    matchLabels: {app: payments}
