{{- if .Values.prometheusRule.enabled -}}
{{- /* The alerts are a plain file, since Prometheus has templates of its own. Values go in after it is parsed. */ -}}
{{- $alerts := .Files.Get "files/alerts.yaml" | fromYaml -}}
{{- $job := printf "job=%s" (include "pod-triage.job" . | quote) -}}
{{- range $alerts.groups -}}
  {{- range .rules -}}
    {{- $_ := set . "expr" (replace "job=\"pod-triage\"" $job .expr | trim) -}}
    {{- $_ = set .annotations "runbook_url" (printf "%s#%s" $.Values.prometheusRule.runbookUrl (lower .alert)) -}}
    {{- if eq .alert "TriagePodsStuckOnConfig" -}}
      {{- $_ = set . "for" $.Values.prometheusRule.stuckFor -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "pod-triage.metadata" (dict "root" . "labels" .Values.prometheusRule.labels) }}
spec:
  {{- toYaml $alerts | nindent 2 }}
{{- end }}
