{{- if .Values.rbac.create }}
{{- $watched := include "pod-triage.watched" . | fromJsonArray }}
{{- $workloads := include "pod-triage.workloadRights" . }}
{{- if not .Values.namespaced }}
{{- $rules := include "pod-triage.clusterRights" . }}
{{- include "pod-triage.grant" (dict "root" . "namespace" "" "rules" (ternary (print $workloads "\n" $rules) $rules (empty $watched))) }}
{{- if and $watched (not (has "default" $watched)) }}
{{- include "pod-triage.grant" (dict "root" . "namespace" "default" "suffix" "-node-events" "rules" (include "pod-triage.nodeEventRights" .)) }}
{{- end }}
{{- end }}
{{- range $watched }}
{{- include "pod-triage.grant" (dict "root" $ "namespace" . "rules" $workloads) }}
{{- end }}
{{- include "pod-triage.grant" (dict "root" . "namespace" .Release.Namespace "suffix" "-lease" "rules" (include "pod-triage.leaseRights" .)) }}
{{- end }}
