# Traces a job whose image knows nothing of gpuspan. Change the lines marked "yours".
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      # After the program has ended, gpuspan may wait 30 s for a slow collector.
      terminationGracePeriodSeconds: 60
      volumes:
        - name: gpuspan
          emptyDir: {}
        # Unsent spans, and the last 30 s before a crash or a hang, outlive the pod here.
        - name: gpuspan-state
          persistentVolumeClaim: {claimName: gpuspan-state} # from kubernetes-state.yaml
      initContainers:
        - name: gpuspan
          image: registry.example.com/gpuspan:latest # yours, built from deploy/Dockerfile
          command: [cp, /usr/local/bin/gpuspan, /gpuspan/]
          volumeMounts:
            - {name: gpuspan, mountPath: /gpuspan}
          resources:
            limits: {cpu: 200m, memory: 128Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      containers:
        - name: train
          image: registry.example.com/train:latest # yours, unchanged
          # This replaces the image's ENTRYPOINT and CMD, so args must hold both.
          command: [/gpuspan/gpuspan, run, --]
          args: [python, train.py] # yours
          volumeMounts:
            - {name: gpuspan, mountPath: /gpuspan}
            - {name: gpuspan-state, mountPath: /var/lib/state}
          resources:
            limits: {nvidia.com/gpu: 1}
          env:
            - name: GPUSPAN_ENDPOINT
              value: http://gateway.observability:4317 # yours
            - name: XDG_STATE_HOME
              value: /var/lib/state
            - name: GPUSPAN_JOB_ID
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-name']"}}
            - name: K8S_POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: K8S_POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: K8S_POD_UID
              valueFrom: {fieldRef: {fieldPath: metadata.uid}}
            - name: K8S_NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
