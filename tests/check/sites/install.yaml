apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: sites.sites.example.com}
spec:
  group: sites.example.com
  scope: Namespaced
  names: {kind: Site, plural: sites}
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
              required: [image, content]
              properties:
                image: {type: string}
                content: {type: string}
                message: {type: string}
                replicas: {type: integer, default: 1}
                podLabels: {type: object, additionalProperties: {type: string}}
                nodeSelector: {type: object, additionalProperties: {type: string}}
                metrics: {type: object, properties: {enabled: {type: boolean}, port: {type: integer}}}
                expose: {type: object, properties: {port: {type: integer}}}
                resources:
                  type: object
                  properties:
                    limits: {type: object, additionalProperties: {type: string}}
                    requests: {type: object, additionalProperties: {type: string}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: sites, namespace: sites}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: sites}
rules:
  - {apiGroups: [sites.example.com], resources: [sites, sites/status], verbs: [get, list, watch, update]}
  - {apiGroups: [sites.example.com], resources: [sites/finalizers], verbs: [update]}
  - {apiGroups: [""], resources: [services, configmaps, secrets], verbs: [get, list, watch, create, patch, update, delete]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: sites}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sites}
subjects: [{kind: ServiceAccount, name: sites, namespace: sites}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: sites, namespace: sites}
spec:
  selector: {matchLabels: {app: sites}}
  template:
    metadata: {labels: {app: sites}}
    spec:
      serviceAccountName: sites
      containers: [{name: manager, image: example.invalid/sites:2}]
