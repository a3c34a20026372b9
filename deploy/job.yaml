# One sweep, sent by three pods. See docs/clusters.md.
# Set the image, SLOBENCH_URL and the claim, then: kubectl create -f deploy/job.yaml
apiVersion: batch/v1
kind: Job
metadata:
  generateName: slobench-
spec:
  completionMode: Indexed
  # These two and SLOBENCH_SHARDS must be equal: all shards run at once.
  completions: 3
  parallelism: 3
  # A restarted pod cannot rejoin its run. Counting by index, unlike backoffLimit: 0,
  # lets the others live to write the verdict when one fails.
  backoffLimitPerIndex: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: slobench
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      # A Service called slobench would add SLOBENCH_* variables, which are refused as unknown settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: slobench
      containers:
        - name: slobench
          image: example.com/your-team/slobench:latest # built from deploy/Dockerfile
          args: [run, Sweep]
          env:
            - name: SLOBENCH_SHARDS
              value: "3"
            - name: SLOBENCH_URL
              value: http://vllm:8000
            - name: SLOBENCH_API_KEY
              valueFrom:
                secretKeyRef: {name: slobench, key: api-key, optional: true}
            - name: SLOBENCH_RATES
              value: "50,100,200"
            - name: SLOBENCH_DURATION
              value: 60s
            - name: SLOBENCH_SHARD_TIMEOUT # leaves time to schedule the pods and pull the image
              value: 5m
            - name: JOB_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['batch.kubernetes.io/job-name']
            - name: SLOBENCH_OUT
              value: /results/$(JOB_NAME)
          resources:
            # No CPU limit: a throttled client sends late.
            requests: {cpu: "2", memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: results, mountPath: /results}
      volumes:
        - name: results
          persistentVolumeClaim:
            claimName: slobench-results # must be ReadWriteMany
