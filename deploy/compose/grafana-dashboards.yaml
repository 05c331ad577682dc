apiVersion: 1
providers:
  - {name: penstock, type: file, options: {path: /etc/grafana/penstock}}
