apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: stores.stores.example.com}
spec:
  group: stores.example.com
  scope: Namespaced
  names: {kind: Store, plural: stores}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              required: [members]
              properties:
                members: {type: integer, minimum: 3}
                image: {type: string}
                podAnnotations: {type: object, additionalProperties: {type: string}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: stores, namespace: stores}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: stores}
rules:
  - {apiGroups: [stores.example.com], resources: [stores, stores/status], verbs: [get, list, watch, update]}
  - {apiGroups: [stores.example.com], resources: [stores/finalizers], verbs: [update]}
  - {apiGroups: [""], resources: [services], verbs: [create, patch]}
  - {apiGroups: [""], resources: [pods, persistentvolumeclaims], verbs: [list, watch, delete]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [list, watch, create, patch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: stores}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: stores}
subjects: [{kind: ServiceAccount, name: stores, namespace: stores}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: stores, namespace: stores}
spec:
  selector: {matchLabels: {app: stores}}
  template:
    metadata: {labels: {app: stores}}
    spec:
      serviceAccountName: stores
      containers: [{name: manager, image: example.invalid/stores:1, args: [manager]}]
