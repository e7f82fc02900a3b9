{{/* docs/installing.md gives the reason for each right, and a test keeps the two equal. */}}

{{- define "pod-triage.workloadRights" -}}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch, patch, delete]}
- {apiGroups: [""], resources: [pods/status], verbs: [patch]}
- {apiGroups: [""], resources: [events], verbs: [list, watch, create]}
- {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get]}
- {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get]}
- {apiGroups: [apps], resources: [replicasets], verbs: [get]}
- {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get, list, watch]}
- {apiGroups: [batch], resources: [jobs/status], verbs: [patch]}
- {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [get, patch]}
- {apiGroups: [jobset.x-k8s.io], resources: [jobsets/status], verbs: [patch]}
- {apiGroups: [podtriage.io], resources: [triagepolicies], verbs: [list, watch]}
- {apiGroups: [podtriage.io], resources: [triagepolicies/status], verbs: [patch]}
- {apiGroups: [podtriage.io], resources: [triagerecords], verbs: [get, list, create, update, delete]}
- {apiGroups: [podtriage.io], resources: [triagescopes], verbs: [create, patch]}
{{- range .Values.readableOwners }}
{{- $parts := splitList "." . }}
- {apiGroups: [{{ rest $parts | join "." | quote }}], resources: [{{ first $parts | quote }}], verbs: [get]}
{{- end }}
{{- $actions := .Values.actions | default dict }}
{{- if or $actions.lowerBackoffLimit $actions.retry $actions.suspend }}
- {apiGroups: [batch], resources: [jobs], verbs: [patch]}
{{- end }}
{{- if or $actions.retry $actions.suspend }}
- {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [list{{ if $actions.suspend }}, patch{{ end }}]}
{{- end }}
{{- $shipped := .Files.Get "files/workload-kinds.json" | fromJson }}
{{- $kinds := .Values.ownWorkloadKinds | default list }}
{{- range .Values.workloadKinds }}
{{- $kinds = concat $kinds (get $shipped .) }}
{{- end }}
{{- range $kinds }}
{{- include "pod-triage.kindRight" (dict "kind" . "verb" "get") }}
{{- range .via }}
{{- include "pod-triage.kindRight" (dict "kind" . "verb" "get") }}
{{- end }}
{{- if .end }}
{{- include "pod-triage.kindRight" (dict "kind" . "verb" "patch" "status" (hasKey .end "status")) }}
{{- end }}
{{- if and $actions.suspend .suspend }}
{{- include "pod-triage.kindRight" (dict "kind" . "verb" "patch") }}
{{- if hasKey .suspend "status" }}
{{- include "pod-triage.kindRight" (dict "kind" . "verb" "patch" "status" true) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes a `kind` with its apiVersion and resource, a `verb`, and `status` for that subresource. */}}
{{- define "pod-triage.kindRight" }}
{{- $group := splitList "/" .kind.apiVersion | initial | join "" }}
- {apiGroups: [{{ quote $group }}], resources: [{{ print .kind.resource (ternary "/status" "" (.status | default false)) | quote }}], verbs: [{{ .verb }}]}
{{- end }}

{{- define "pod-triage.clusterRights" -}}
- {apiGroups: [""], resources: [namespaces], verbs: [list, watch]{{ with include "pod-triage.watched" . | fromJsonArray }}, resourceNames: {{ toJson . }}{{ end }}}
- {apiGroups: [""], resources: [nodes], verbs: [get, list, watch{{ if (.Values.quarantine).enabled }}, patch{{ end }}]}
- {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list]}
- {apiGroups: [podtriage.io], resources: [clustertriagepolicies], verbs: [list, watch]}
- {apiGroups: [podtriage.io], resources: [clustertriagepolicies/status], verbs: [patch]}
{{- end }}

{{/* A node has no namespace, so Kubernetes keeps its Events in the namespace `default`. */}}
{{- define "pod-triage.nodeEventRights" -}}
- {apiGroups: [""], resources: [events], verbs: [list, create]}
{{- end }}

{{/* RBAC cannot limit `create` by name. */}}
{{- define "pod-triage.leaseRights" -}}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, update], resourceNames: [{{ include "pod-triage.fullname" . | quote }}]}
{{- end }}

{{/* A role and its binding. Takes `rules` and what "pod-triage.metadata" takes. */}}
{{- define "pod-triage.grant" }}
{{- $kind := ternary "Role" "ClusterRole" (ne .namespace "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "pod-triage.metadata" . }}
rules:
  {{- .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "pod-triage.metadata" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ print (include "pod-triage.fullname" .root) (.suffix | default "") | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "pod-triage.serviceAccount" .root | quote }}
    namespace: {{ quote .root.Release.Namespace }}
{{- end }}
