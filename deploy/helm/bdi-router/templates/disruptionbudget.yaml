# Three nodes can do without one. With one, any stricter budget would block every drain.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "router.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: {{ if .Values.clusterSecret }}IfHealthyBudget{{ else }}AlwaysAllow{{ end }}
  selector:
    matchLabels:
      {{- include "router.selector" . | nindent 6 }}
