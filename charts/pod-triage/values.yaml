# No image is published. Build the Dockerfile, push it to your own registry and name it here.
image:
  repository: localhost/pod-triage
  tag: "" # by default the chart's appVersion
  digest: "" # sha256:..., used instead of the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Policies. Changes to these four reach the running pods with no restart, in a minute or two.

defaultPolicy:
  enabled: true
  # Audit only reports what it would end. Enforce ends it.
  mode: Audit

# Hold every ending, whichever policy or annotation asks for it.
paused: false

# Policy files by namespace and name, as text. Each may speak only for its namespace.
#   --set-file namespaceRules.ml.training=rules/namespaces/ml/training.yaml
namespaceRules: {}

# Further policy files by name, as text. These may hold ClusterTriagePolicies.
# To bring your own policy named `default`, set defaultPolicy.enabled to false.
clusterRules: {}

# Reach.

# Watch only these, with a Role in each. Empty means all, or with `namespaced` the release's own.
watchNamespaces: []

# Create and read nothing cluster-wide: no ClusterRole, Namespace labels or ClusterTriagePolicy resources.
namespaced: false

# Nothing is ended here. The release's namespace is added, unless it is one of those watched by name.
protectedNamespaces: [kube-system]

# Further kinds of owners that the controller may get, as RESOURCE.GROUP, so that it can see what owns them in turn.
# For a rule with `ownerKinds: [RayJob]`, list the kind between the pod and the RayJob: rayclusters.ray.io.
readableOwners: []

# The operators' jobs that FailJob ends as a whole. Each adds the rights that it needs. Choose from
# RayJob, PyTorchJob, TFJob, TrainJob, MPIJob, SparkApplication and VolcanoJob.
workloadKinds: []

# The same for the cluster's own kinds, each as the `spec` of a WorkloadKind. See docs/workload-kinds.md.
ownWorkloadKinds: []

actions:
  # Allow patching Jobs, so that a failed Job of Prefect's gets backoffLimit 0, without which Prefect may miss it.
  lowerBackoffLimit: false
  # Allow rules with the action Retry, and grant the right to patch Jobs. Without it, such a rule only reports.
  retry: false
  # The same for Suspend, which also patches Kueue's Workloads and the kinds above. See docs/retry-and-suspend.md.
  suspend: false

# Taint a suspect node for a while, so that no new pod lands on it. Nothing is evicted. See docs/nodes.md.
quarantine:
  # Grants the right to patch nodes, so it cannot go with `namespaced`.
  enabled: false
  duration: 30m
  # The largest share of the nodes that may be tainted at once. One is always allowed, unless it is the last.
  maxPercent: 5

# Log and count what would be done, and write nothing to workloads, not even a condition or an Event.
dryRun: false

# Diagnoses.

# Declare that no autoscaler will add a node. A pod that no present node could hold then has `canEverFit: false`.
fixedNodes: false

# How long a pull, an init container or a pod that is not ready may take before it counts as Stalled.
stalledAfter: 10m

# Records and notices.

# How long a TriageRecord is kept after its episode. "0" writes none.
recordRetention: 14d

# Where owners are told. See docs/notices.md.
notices:
  # The base URL of each Alertmanager replica, such as http://alertmanager-main-0.alertmanager-operated.monitoring:9093.
  alertmanagerUrls: []
  # A Secret in the release's namespace that holds a webhook's URL. A change to it needs no restart.
  webhookSecret:
    name: ""
    key: url
  # Labels of the workload or its namespace that each notice carries, such as team.
  routingLabels: []

# Limits. 0 turns one off.

# Workloads ended per minute. Further endings wait.
budgets:
  namespace: 60
  cluster: 300

# A cause that appears in this many namespaces within the window is an outage, and its endings are held.
breaker:
  namespaces: 5
  window: 10m

# The limit on requests to the API server.
requestsPerSecond: 50

# Pods.

# One leads, and the others keep their watches warm.
replicas: 2
# How long a standby waits for a silent leader.
leaseDuration: 15s
logLevel: info

resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    memory: 512Mi

# Only made for two or more replicas.
podDisruptionBudget:
  enabled: true

# On OpenShift, set runAsUser and runAsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
# By default the replicas prefer different nodes.
affinity: {}

fullnameOverride: ""

serviceAccount:
  create: true
  name: "" # by default the release's full name

rbac:
  create: true
  # Give the built-in admin and edit roles the right to manage TriagePolicies, and view the right to read them.
  aggregate: true

# Monitoring. The first two need the Prometheus Operator's CRDs.

serviceMonitor:
  enabled: false
  interval: 30s # the alerts need a minute or less
  labels: {}

prometheusRule:
  enabled: false
  labels: {}
  # The `job` label of the controller's series. By default <namespace>/<full name>, which the ServiceMonitor sets.
  job: ""
  # How long pods must be stuck before TriagePodsStuckOnConfig fires.
  stuckFor: 10m
  # Where you serve docs/alerts.md. Each alert's runbook_url is this plus its section.
  runbookUrl: docs/alerts.md

# A ConfigMap for the dashboard sidecar of Grafana's chart.
grafanaDashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
