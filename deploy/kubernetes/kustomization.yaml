apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - coordinator.yaml
  - sweep.yaml
  - inspect.yaml
#components: [cordon]
images:
  - name: fleetpeak
    newName: fleetpeak # the name under which you pushed it
    newTag: 0.1.0
