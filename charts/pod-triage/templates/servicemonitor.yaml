{{- if .Values.serviceMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "pod-triage.metadata" (dict "root" . "labels" .Values.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels:
      {{- include "pod-triage.selectorLabels" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
      honorLabels: true # `namespace` is the workload's, not the controller's
      relabelings:
        - action: replace
          targetLabel: job
          replacement: {{ include "pod-triage.job" . | replace "$" "$$" | quote }}
{{- end }}
