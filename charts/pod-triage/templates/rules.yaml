{{- /*
One ConfigMap holds every policy file, so the kubelet swaps them all at once, and the pod template names none of them.
A key cannot hold a slash, so `namespaces.<name>.` stands for the folder namespaces/<name>/.
The suffix keeps a file that is named "test" from being taken for test cases.
*/ -}}
{{- $files := dict -}}
{{- if .Values.defaultPolicy.enabled -}}
  {{- if hasKey .Values.clusterRules "default" -}}
    {{- fail "clusterRules.default does not replace the default policy: set defaultPolicy.enabled=false, or give the file and its policy another name" -}}
  {{- end -}}
  {{- $policy := .Files.Get "files/default-policy.yaml" | fromYaml -}}
  {{- $_ := set $policy.spec "mode" .Values.defaultPolicy.mode -}}
  {{- $_ = set $files "default.yaml" (toYaml $policy) -}}
{{- else if eq .Values.defaultPolicy.mode "Enforce" -}}
  {{- fail "defaultPolicy.mode is Enforce, but defaultPolicy.enabled is false" -}}
{{- end -}}
{{- if .Values.paused -}}
  {{- $policy := dict "apiVersion" "podtriage.io/v1alpha1" "kind" "ClusterTriagePolicy" -}}
  {{- $_ := merge $policy (dict "metadata" (dict "name" "helm-values") "spec" (dict "paused" true)) -}}
  {{- $_ = set $files "paused.yaml" (toYaml $policy) -}}
{{- end -}}
{{- range $name, $text := .Values.clusterRules -}}
  {{- $_ := set $files (printf "cluster.%s.policy.yaml" $name) $text -}}
{{- end -}}
{{- $watched := include "pod-triage.watched" . | fromJsonArray -}}
{{- range $namespace, $texts := .Values.namespaceRules -}}
  {{- if and $watched (not (has $namespace $watched)) -}}
    {{- fail (printf "namespaceRules.%s would have no effect: only %s are watched" $namespace (join ", " $watched)) -}}
  {{- end -}}
  {{- range $name, $text := $texts -}}
    {{- $_ := set $files (printf "namespaces.%s.%s.policy.yaml" $namespace $name) $text -}}
  {{- end -}}
{{- end -}}
apiVersion: v1
kind: ConfigMap
{{ include "pod-triage.metadata" (dict "root" . "suffix" "-rules") }}
data:
  {{- /* Quoted, so that no character in a file can break the manifest. */}}
  {{- range $key, $text := $files }}
  {{ $key }}: {{ quote $text }}
  {{- end }}
