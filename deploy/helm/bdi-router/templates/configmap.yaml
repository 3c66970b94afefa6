{{- range $key, $_ := .Values.config }}
{{- if has ($key | lower | replace "-" "" | replace "_" "") (list "data" "listen" "natslisten" "publicurl" "tlscert" "tlskey" "behindproxy" "cluster" "clusterlisten" "clustersecretfile" "node") }}
{{- fail (printf "config.%s is set by the chart; see publicURL, tlsSecret, behindProxy, replicas and clusterSecret" $key) }}
{{- end }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "router.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
