{{- if eq (empty .Values.tlsSecret) (not .Values.behindProxy) }}
{{- fail "give either tlsSecret, or behindProxy=true if a proxy provides TLS" }}
{{- end }}
{{- $clustered := gt (int .Values.replicas) 1 }}
{{- if eq $clustered (empty .Values.clusterSecret) }}
{{- fail "give replicas=3 and clusterSecret together, or neither" }}
{{- end -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "router.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ include "router.name" . }}-nodes
  # A new cluster forms only once all its nodes are up. An upgrade still goes one by one.
  podManagementPolicy: Parallel
  # So that a node has taken its part of the work before the next one stops.
  minReadySeconds: {{ ternary 15 0 $clustered }}
  selector:
    matchLabels:
      {{- include "router.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "router.selector" . | nindent 8 }}
      annotations: {{ merge (dict "checksum/config" (toYaml .Values.config | sha256sum)) .Values.podAnnotations | toJson }}
    spec:
      automountServiceAccountToken: false
      # A service named bdi-router would add variables that begin with BDI_ROUTER_.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      {{- if and $clustered .Values.spreadBy }}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: {{ quote .Values.spreadBy }}
              labelSelector:
                matchLabels:
                  {{- include "router.selector" . | nindent 18 }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        # Otherwise each mount opens the router's keys to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: router
          image: {{ required "give image: the one that you built from deploy/Dockerfile" .Values.image | quote }}
          args:
            - serve
            - --listen=0.0.0.0:8080
            - {{ printf "--public-url=%s" (required "give publicURL: the https URL that parties use" .Values.publicURL) | quote }}
            {{- if .Values.tlsSecret }}
            - --nats-listen=0.0.0.0:4222
            - --tls-cert=/etc/bdi-router/tls/tls.crt
            - --tls-key=/etc/bdi-router/tls/tls.key
            {{- else }}
            - --nats-listen=127.0.0.1:4222
            - --behind-proxy
            {{- end }}
            {{- if $clustered }}
            - --cluster={{ include "router.nodes" . }}
            - --cluster-listen=0.0.0.0:6222
            - --cluster-secret-file=/etc/bdi-router/cluster/secret
            {{- end }}
          env:
            - {name: BDI_ROUTER_CONFIG, value: /etc/bdi-router/config/config.yaml}
            - {name: BDI_ROUTER_DATA, value: /var/lib/bdi-router/data}
          ports:
            - {name: http, containerPort: 8080}
            {{- if .Values.tlsSecret }}
            - {name: nats, containerPort: 4222}
            {{- end }}
            {{- if $clustered }}
            - {name: cluster, containerPort: 6222}
            {{- end }}
          # Nothing is answered while a node waits for the others, the index is rebuilt or the store encrypted.
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ include "router.scheme" . }}}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 720
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ include "router.scheme" . }}}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ include "router.scheme" . }}}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/bdi-router}
            - {name: config, mountPath: /etc/bdi-router/config, readOnly: true}
            {{- if .Values.tlsSecret }}
            - {name: tls, mountPath: /etc/bdi-router/tls, readOnly: true}
            {{- end }}
            {{- if $clustered }}
            - {name: cluster, mountPath: /etc/bdi-router/cluster, readOnly: true}
            {{- end }}
            {{- range $i, $name := .Values.secrets }}
            - {name: secret-{{ $i }}, mountPath: {{ printf "/etc/bdi-router/secrets/%s" $name | quote }}, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "router.name" . }}}
        {{- with .Values.tlsSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}, defaultMode: 0440}
        {{- end }}
        {{- with .Values.clusterSecret }}
        - name: cluster
          secret: {secretName: {{ quote . }}, defaultMode: 0440, items: [{key: secret, path: secret}]}
        {{- end }}
        {{- range $i, $name := .Values.secrets }}
        - name: secret-{{ $i }}
          secret: {secretName: {{ quote $name }}, defaultMode: 0440}
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ quote .Values.storage.size }}
