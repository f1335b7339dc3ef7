apiVersion: v1
kind: ServiceAccount
metadata:
  name: coordinator
  namespace: fleetpeak
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetpeak-cordon
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetpeak-cordon
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetpeak-cordon}
subjects:
  - {kind: ServiceAccount, name: coordinator, namespace: fleetpeak}
