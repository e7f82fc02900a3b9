{{- if .Values.ownWorkloadKinds }}
apiVersion: v1
kind: ConfigMap
{{ include "pod-triage.metadata" (dict "root" . "suffix" "-kinds") }}
data:
  kinds.yaml: {{ include "pod-triage.ownKinds" . | quote }}
{{- end }}
