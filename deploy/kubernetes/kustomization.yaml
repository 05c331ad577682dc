# kubectl apply -k deploy/kubernetes, once the two images and penstock.yaml are your own.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - disruption-budget.yaml
  - scaling.yaml # Needs KEDA. Without it, remove this line and give the Deployment `replicas`.
images:
  - {name: penstock, newName: registry.example.com/penstock, newTag: 0.2.0}
  - {name: app, newName: registry.example.com/payments, newTag: 1.0.0}
# The map's name changes with its content, so a change rolls the pods.
configMapGenerator:
  - {name: penstock, files: [penstock.yaml]}
