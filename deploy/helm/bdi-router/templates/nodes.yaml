# It gives each pod the name by which the others reach it.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "router.name" . }}-nodes
  {{- include "router.belonging" . | nindent 2 }}
spec:
  clusterIP: None
  # No node is ready before it has met the others.
  publishNotReadyAddresses: true
  selector:
    {{- include "router.selector" . | nindent 4 }}
  ports:
    - {name: cluster, port: 6222}
