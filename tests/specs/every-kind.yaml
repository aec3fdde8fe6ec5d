# With guest.yaml and examples/production.yaml, it asks for every kind of resource. A unit test fails when one is missing.
name: every-kind
project: acme-ml
location: us-central1
labels: {team: research}
network:
  secondaryRanges: [{name: pods, cidr: 10.64.0.0/14}]
  firewalls: [iap-ssh]
  servicePeering: true
cluster: {podRange: pods, maintenanceStart: "05:00"}
nodePools:
  - name: cpu
    machineType: n2-standard-8
    nodes: 2
  - name: l4
    machineType: g2-standard-24
    nodes: {min: 1, max: 2}
    capacity: [spot]
    imageStreaming: true
    labels: {purpose: training, cloud.google.com/compute-class: gpus}
    taints: [{key: dedicated, value: ray}, {key: nvidia.com/gpu, value: present}]
    tags: [gpu]
  - {name: h100, machineType: a3-highgpu-8g, hostMaintenance: periodic}
  - {name: h200, machineType: a3-ultragpu-8g}
  - {name: later, machineType: g2-standard-4, capacity: [queued]}
  - {name: tpu, machineType: ct5lp-hightpu-4t, topology: 2x4}
workspace:
  quota: {requests.nvidia.com/gpu: 8}
storage:
  buckets: [{name: acme-ml-every-kind}]
  volumes: [{name: shared, size: 1Ti}]
  registries: [{name: images}]
kueue: {}
teams: [{name: vision, members: ["user:ml@example.com"], quota: {h100: 0, h200: 0}}]
ray:
  - name: main
    workers: [{pool: l4, min: 1, max: 2}, {name: tpu, tpus: 4, min: 1, max: 1}]
    networkPolicy: {allowNamespaces: [ci], allowCidrs: [10.0.0.0/8]}
    iap:
      domain: "{IP_ADDRESS}.example.com"
      members: ["user:ml@example.com"]
      client: {id: 1.apps.googleusercontent.com, secret: projects/acme-ml/secrets/iap/versions/1}
tensorboard:
  proxy: {image: example.com/proxy:1}
monitoring: {gpuDashboard: true}
