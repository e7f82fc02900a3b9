{{- $name := include "pod-triage.fullname" . -}}
{{- $image := .Values.image -}}
{{- /* After `helm upgrade --reuse-values`, any part of these values may be absent. */ -}}
{{- $notices := .Values.notices | default dict -}}
{{- $webhook := $notices.webhookSecret | default dict -}}
{{- $actions := .Values.actions | default dict -}}
{{- $quarantine := .Values.quarantine | default dict -}}
{{- if and $quarantine.enabled .Values.namespaced -}}
{{- fail "quarantine.enabled needs the right to patch nodes, which namespaced=true cannot grant: turn one of them off" -}}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
{{ include "pod-triage.metadata" (dict "root" .) }}
spec:
  replicas: {{ int .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "pod-triage.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "pod-triage.selectorLabels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- /* The kinds are read only at the start, so a change to them must restart the pods. */}}
      {{- $kinds := ternary dict (dict "checksum/workload-kinds" (include "pod-triage.ownKinds" . | sha256sum)) (empty .Values.ownWorkloadKinds) }}
      {{- with merge $kinds (.Values.podAnnotations | default dict) }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "pod-triage.serviceAccount" . | quote }}
      automountServiceAccountToken: true
      enableServiceLinks: false
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "pod-triage.selectorLabels" . | nindent 20 }}
      {{- end }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: pod-triage
          {{- if $image.digest }}
          image: {{ printf "%s@%s" $image.repository $image.digest | quote }}
          {{- else }}
          image: {{ printf "%s:%s" $image.repository ($image.tag | default .Chart.AppVersion) | quote }}
          {{- end }}
          imagePullPolicy: {{ $image.pullPolicy }}
          args:
            - run
            - --rules=/etc/pod-triage/rules
            - --allow-invalid-rules
            - --listen=:8080
            {{- /* Even for one replica, since a rolling update runs two. */}}
            - --leader-elect
            - --lease-name={{ $name }}
            - --lease-duration={{ .Values.leaseDuration }}
            {{- if .Values.namespaced }}
            - --namespaced
            {{- end }}
            {{- range include "pod-triage.watched" . | fromJsonArray }}
            - --namespace={{ . }}
            {{- end }}
            {{- range include "pod-triage.protected" . | fromJsonArray | default (list "") }}
            - --protected-namespace={{ . }}
            {{- end }}
            {{- range .Values.workloadKinds }}
            - --enable-kind={{ . }}
            {{- end }}
            {{- if .Values.ownWorkloadKinds }}
            - --workload-kinds=/etc/pod-triage/kinds/kinds.yaml
            {{- end }}
            {{- /* A missing right would not stop these, since another value may grant the same one. */}}
            {{- if not $actions.retry }}
            - --no-retry
            {{- end }}
            {{- if not $actions.suspend }}
            - --no-suspend
            {{- end }}
            {{- if $quarantine.enabled }}
            - --quarantine-nodes
            {{- with $quarantine.duration }}
            - --quarantine-duration={{ . }}
            {{- end }}
            {{- if hasKey $quarantine "maxPercent" }}
            - --quarantine-max-percent={{ int $quarantine.maxPercent }}
            {{- end }}
            {{- end }}
            {{- if .Values.dryRun }}
            - --dry-run
            {{- end }}
            {{- if .Values.fixedNodes }}
            - --fixed-nodes
            {{- end }}
            {{- with .Values.stalledAfter }}
            - --stalled-after={{ . }}
            {{- end }}
            {{- if hasKey .Values "recordRetention" }}
            - --record-retention={{ .Values.recordRetention }}
            {{- end }}
            {{- range $notices.alertmanagerUrls }}
            - {{ printf "--alertmanager-url=%s" . | quote }}
            {{- end }}
            {{- if $webhook.name }}
            - --webhook-url-file=/etc/pod-triage/webhook/url
            {{- end }}
            {{- range $notices.routingLabels }}
            - --routing-label={{ . }}
            {{- end }}
            - --namespace-budget={{ int .Values.budgets.namespace }}
            - --cluster-budget={{ int .Values.budgets.cluster }}
            - --breaker-namespaces={{ int .Values.breaker.namespaces }}
            - --breaker-window={{ .Values.breaker.window }}
            - --requests-per-second={{ int .Values.requestsPerSecond }}
            - --log-format=json
            - --log-level={{ .Values.logLevel }}
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          ports:
            - {name: metrics, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 90
          {{- /* An unreachable API server fails only readiness. A restart would not mend it. */}}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: rules, mountPath: /etc/pod-triage/rules, readOnly: true}
            {{- if .Values.ownWorkloadKinds }}
            - {name: kinds, mountPath: /etc/pod-triage/kinds, readOnly: true}
            {{- end }}
            {{- if $webhook.name }}
            - {name: webhook, mountPath: /etc/pod-triage/webhook, readOnly: true}
            {{- end }}
      volumes:
        - name: rules
          configMap:
            name: {{ $name }}-rules
        {{- if .Values.ownWorkloadKinds }}
        - name: kinds
          configMap:
            name: {{ $name }}-kinds
        {{- end }}
        {{- if $webhook.name }}
        - name: webhook
          secret:
            secretName: {{ $webhook.name | quote }}
            items:
              - {key: {{ $webhook.key | default "url" | quote }}, path: url}
        {{- end }}
