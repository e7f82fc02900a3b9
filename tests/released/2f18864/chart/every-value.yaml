image:
  repository: registry.example.com/pod-triage
  tag: 0.1.0
  digest: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
  pullPolicy: Always
imagePullSecrets: [{name: registry}]
defaultPolicy: {enabled: true, mode: Enforce}
paused: true
namespaceRules:
  ml:
    training: |
      apiVersion: podtriage.io/v1alpha1
      kind: TriagePolicy
      metadata: {name: training}
      spec: {rules: [{name: typo, match: {causes: [InvalidImageName]}, action: FailJob}]}
clusterRules:
  evictions: |
    apiVersion: podtriage.io/v1alpha1
    kind: ClusterTriagePolicy
    metadata: {name: evictions}
    spec: {rules: [{name: tell, match: {causes: [Evicted]}, action: Report}]}
watchNamespaces: [ml, etl]
namespaced: false
protectedNamespaces: [kube-system, monitoring]
dryRun: true
budgets: {namespace: 10, cluster: 0}
breaker: {namespaces: 3, window: 1h}
requestsPerSecond: 20
replicas: 3
leaseDuration: 30s
logLevel: debug
resources:
  requests: {cpu: 200m, memory: 256Mi}
  limits: {memory: 1Gi}
podDisruptionBudget: {enabled: false}
podSecurityContext: {runAsNonRoot: true, runAsUser: null, runAsGroup: null, seccompProfile: {type: RuntimeDefault}}
podAnnotations: {example.com/owner: platform}
podLabels: {team: platform}
priorityClassName: system-cluster-critical
nodeSelector: {pool: system}
tolerations: [{key: pool, operator: Exists}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]
fullnameOverride: triage
serviceAccount: {create: true, name: controller}
rbac: {create: true, aggregate: true}
serviceMonitor: {enabled: true, interval: 1m, labels: {release: prometheus}}
prometheusRule:
  enabled: true
  labels: {release: prometheus}
  job: triage
  stuckFor: 30m
  runbookUrl: https://docs.example.com/alerts
grafanaDashboard: {enabled: true, labels: {grafana_dashboard: "1"}}
# As a parent chart passes them on.
global: {cluster: example}
enabled: true
