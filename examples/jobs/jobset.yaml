# JAX on all four hosts of the slice in tpu.yaml.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  generateName: jax-
  labels:
    kueue.x-k8s.io/queue-name: main
  annotations:
    # Keeps each replica on one slice, where the cluster has several.
    alpha.jobset.sigs.k8s.io/exclusive-topology: cloud.google.com/gke-nodepool
spec:
  replicatedJobs:
    - name: slice
      replicas: 1
      template:
        spec:
          parallelism: 4  # a pod for each host
          completions: 4
          backoffLimit: 0
          template:
            spec:
              restartPolicy: Never
              nodeSelector:
                cloud.google.com/gke-tpu-accelerator: tpu-v6e-slice
                cloud.google.com/gke-tpu-topology: 4x4
              containers:
                - name: main
                  image: python:3.12-slim
                  command:
                    - sh
                    - -c
                    - pip install 'jax[tpu]' && python -c 'import jax; print(jax.device_count(), "chips")'
                  ports:
                    - containerPort: 8471  # the hosts find each other on it
                  resources:
                    limits: {cpu: "8", memory: 32Gi, google.com/tpu: 4}
