{{- if .Values.grafanaDashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
{{ include "pod-triage.metadata" (dict "root" . "suffix" "-dashboard" "labels" .Values.grafanaDashboard.labels) }}
data:
  pod-triage.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
