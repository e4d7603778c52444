# Teaches kustomize the kinds of poolwright.dev. List this folder under `components`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configurations:
  - name-references.yaml
openapi:
  path: openapi.json
