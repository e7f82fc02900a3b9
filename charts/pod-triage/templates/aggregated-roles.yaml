{{- if and .Values.rbac.create .Values.rbac.aggregate (not .Values.namespaced) -}}
{{- $to := "rbac.authorization.k8s.io/aggregate-to-" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "pod-triage.metadata" (dict "root" . "namespace" "" "suffix" "-edit" "labels" (dict (print $to "admin") "true" (print $to "edit") "true")) }}
rules:
  - apiGroups: [podtriage.io]
    resources: [triagepolicies]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "pod-triage.metadata" (dict "root" . "namespace" "" "suffix" "-view" "labels" (dict (print $to "view") "true")) }}
rules:
  - apiGroups: [podtriage.io]
    resources: [triagepolicies, triagerecords, triagescopes]
    verbs: [get, list, watch]
{{- end }}
