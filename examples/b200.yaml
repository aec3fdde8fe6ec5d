# yaml-language-server: $schema=../schemas/spec.schema.json
# B200s with RDMA: two Spot nodes, and more for jobs that can wait.
apiVersion: keelway/v1
name: b200
project: acme-ml
location: us-central1

nodePools:
  - name: b200
    machineType: a4-highgpu-8g
    nodes: 2
    zones: [us-central1-b]
    capacity: [spot]  # to try your reservation first: [{reservation: NAME}, spot]
  - name: burst
    machineType: a4-highgpu-8g
    nodes: {min: 0, max: 4}
    zones: [us-central1-b]
    capacity: [queued]

kueue: {}
