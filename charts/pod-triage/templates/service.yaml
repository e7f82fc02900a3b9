apiVersion: v1
kind: Service
{{ include "pod-triage.metadata" (dict "root" .) }}
spec:
  clusterIP: None # each replica is scraped by itself
  publishNotReadyAddresses: true # a replica with a broken watch is the one to hear from
  selector:
    {{- include "pod-triage.selectorLabels" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
