{{/* A StatefulSet's name must leave room for a hash in a label of 63 characters. */}}
{{- define "router.name" -}}
{{- ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "router.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "router.metadata" -}}
name: {{ include "router.name" . }}
{{ include "router.belonging" . }}
{{- end }}

{{- define "router.belonging" -}}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "router.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Every node's cluster address. */}}
{{- define "router.nodes" -}}
{{- $name := include "router.name" . }}
{{- range $i := until (int .Values.replicas) }}{{ if $i }},{{ end }}{{ $name }}-{{ $i }}.{{ $name }}-nodes:6222{{ end }}
{{- end }}

{{- define "router.scheme" -}}
{{ if .Values.tlsSecret }}HTTPS{{ else }}HTTP{{ end }}
{{- end }}
