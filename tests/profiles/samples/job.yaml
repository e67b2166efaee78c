apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  OMP_NUM_THREADS: "4"
---
apiVersion: batch/v1
kind: Job
metadata:
  name: resnet
spec:
  template:
    spec:
      restartPolicy: Never
      securityContext:
        runAsUser: 1000
        runAsGroup: 1000
        runAsNonRoot: true
      initContainers:
        - name: fetch
          image: fetcher:1
          resources:
            limits: {memory: 128Mi}
      containers:
        - name: main
          image: trainer:1
          command: [torchrun, --nproc_per_node=2, train.py]
          envFrom:
            - configMapRef: {name: settings}
          env:
            - name: NCCL_DEBUG
              value: INFO
            - name: HF_TOKEN
              value: correct-horse-battery
          resources:
            requests: {memory: 8Gi, cpu: 2}
            limits:
              memory: 16Gi
              cpu: 4000m
              nvidia.com/gpu: 2
          securityContext:
            readOnlyRootFilesystem: true
            capabilities:
              add: [IPC_LOCK]
          volumeMounts:
            - name: shared
              mountPath: /dev/shm
      volumes:
        - name: shared
          emptyDir:
            medium: Memory
            sizeLimit: 2Gi
