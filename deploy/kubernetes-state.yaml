# The volume on which kubernetes.yaml keeps unsent spans and saved rings. Create it once for each namespace.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: gpuspan-state
spec:
  accessModes: [ReadWriteMany] # the pods of a job are on many nodes
  resources:
    requests: {storage: 10Gi}
