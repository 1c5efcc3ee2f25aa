apiVersion: v1
kind: ServiceAccount
metadata:
  name: inspector
  annotations: {helm.sh/hook: pre-install, helm.sh/hook-weight: "-1"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: inspector
  annotations: {helm.sh/hook: pre-install, helm.sh/hook-weight: "-1"}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [create, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: inspector
  annotations: {helm.sh/hook: pre-install, helm.sh/hook-weight: "-1"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: inspector}
subjects: [{kind: ServiceAccount, name: inspector, namespace: system}]
{{- range $moment := list "pre-install" "post-install" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $moment }}
  annotations: {helm.sh/hook: {{ $moment }}, helm.sh/hook-delete-policy: hook-succeeded}
spec:
  template:
    spec:
      serviceAccountName: inspector
      restartPolicy: Never
      containers:
        - name: hook
          image: registry.invalid/inspector:1
          command: [/inspector, create, /api/v1/namespaces/system/configmaps]
          args: ['{"metadata": {"name": "{{ $moment }}"}, "data": {"colour": "red"}}']
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: serving}
spec: {secretName: serving, dnsNames: [inspector.system.svc], issuerRef: {name: self-signed}}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {name: inspector}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: inspector
  annotations: {cert-manager.io/inject-ca-from: system/serving}
webhooks:
  - name: inspector.example.com
    clientConfig: {service: {namespace: system, name: inspector}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [limitranges]}]
    sideEffects: None
    admissionReviewVersions: [v1]
---
apiVersion: v1
kind: Service
metadata: {name: inspector}
spec:
  selector: {app: operator}
  ports: [{name: https, port: 443}, {name: http, port: 80, targetPort: http}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: inspector-operator}
spec:
  replicas: 2
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec:
      serviceAccountName: inspector
      securityContext: {runAsUser: 1234}
      initContainers:
        - name: prepare
          image: registry.invalid/inspector:1
          command: [/inspector, touch, /scratch/prepared]
          volumeMounts: [{name: scratch, mountPath: /scratch}]
        - name: sidecar
          image: registry.invalid/inspector:1
          command: [/inspector, serve, "9090"]
          restartPolicy: Always
          startupProbe: {tcpSocket: {port: 9090}}
      containers:
        - name: manager
          image: registry.invalid/inspector:1
          command: [/inspector, serve]
          args: ["8080", "$(COLOUR) $$(COLOUR) $(UNKNOWN)", "two words; $HOME"]
          env:
            - {name: VERSION, value: {{ .Values.version | default "one" }}}
            - {name: COLOUR, valueFrom: {configMapKeyRef: {name: pre-install, key: colour}}}
            - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: MEMORY, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}
          ports: [{name: http, containerPort: 8080}]
          resources: {limits: {memory: 64Mi}}
          securityContext: {readOnlyRootFilesystem: true}
          startupProbe: {httpGet: {path: /hostname, port: http}, initialDelaySeconds: 600}
          readinessProbe: {exec: {command: [cat, /scratch/prepared]}, periodSeconds: 1, failureThreshold: 1, timeoutSeconds: 30}
          lifecycle: {preStop: {exec: {command: [sh, -c, "echo before the stop > /scratch/stopping"]}}}
          volumeMounts:
            - {name: scratch, mountPath: /scratch}
            - {name: tls, mountPath: /tls}
            - {name: settings, mountPath: /etc/inspector}
      volumes:
        - {name: scratch, emptyDir: {}}
        - {name: tls, secret: {secretName: serving}}
        - {name: settings, configMap: {name: pre-install}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: inspector-dashboard}
spec:
  selector: {matchLabels: {app: dashboard}}
  template:
    metadata: {labels: {app: dashboard}}
    spec:
      containers:
        - {name: main, image: registry.invalid/inspector:1, command: [/inspector, serve, "8080"], readinessProbe: {tcpSocket: {port: 8080}}}
