{{/* Short enough for the longest suffix, and for a label's value. */}}
{{- define "pod-triage.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-pod-triage" .Release.Name) (contains "pod-triage" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{- define "pod-triage.selectorLabels" -}}
app.kubernetes.io/name: pod-triage
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "pod-triage.labels" -}}
{{ include "pod-triage.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | quote }}
{{- end }}

{{/* Takes `root`, and optionally `suffix`, `labels`, and `namespace` ("" for a cluster-wide object). */}}
{{- define "pod-triage.metadata" -}}
metadata:
  name: {{ print (include "pod-triage.fullname" .root) (.suffix | default "") | quote }}
  {{- with ternary .namespace .root.Release.Namespace (hasKey . "namespace") }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- merge (include "pod-triage.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
{{- end }}

{{- define "pod-triage.serviceAccount" -}}
{{- if and (not .Values.serviceAccount.create) (not .Values.serviceAccount.name) -}}
{{- fail "serviceAccount.create is false, so serviceAccount.name must name an existing ServiceAccount" -}}
{{- end -}}
{{- .Values.serviceAccount.name | default (include "pod-triage.fullname" .) -}}
{{- end }}

{{/* The namespaces that are watched by name, as a JSON list. Empty means all. */}}
{{- define "pod-triage.watched" -}}
{{- .Values.watchNamespaces | default (ternary (list .Release.Namespace) list .Values.namespaced) | toJson -}}
{{- end }}

{{- define "pod-triage.protected" -}}
{{- $own := ternary list (list .Release.Namespace) (include "pod-triage.watched" . | fromJsonArray | has .Release.Namespace) -}}
{{- concat .Values.protectedNamespaces $own | uniq | default list | toJson -}}
{{- end }}

{{/* The `job` label of our series. It tells one release from another. */}}
{{- define "pod-triage.job" -}}
{{- .Values.prometheusRule.job | default (printf "%s/%s" .Release.Namespace (include "pod-triage.fullname" .)) -}}
{{- end }}

{{/* The file for --workload-kinds. */}}
{{- define "pod-triage.ownKinds" -}}
{{- range .Values.ownWorkloadKinds }}
---
{{ dict "apiVersion" "podtriage.io/v1alpha1" "kind" "WorkloadKind" "spec" . | toPrettyJson }}
{{- end }}
{{ end }}
