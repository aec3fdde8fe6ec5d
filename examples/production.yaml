# yaml-language-server: $schema=../schemas/spec.schema.json
# A training cluster in a locked-down project. The key and the disk of weights must exist first.
apiVersion: keelway/v1
name: training
project: acme-ml
location: us-central1

encryption:
  key: projects/acme-keys/locations/us-central1/keyRings/ml/cryptoKeys/platform
# `keelway images` lists what to copy there.
imageMirror: us-docker.pkg.dev/acme-ml/mirror

cluster:
  binaryAuthorization: true
  maintenance:
    window: {days: [sat, sun], start: "02:00", duration: 8h}
    exclusions:
      - {name: big-run, from: 2027-02-01, until: 2027-03-15, scope: no-minor-or-node-upgrades}

nodePools:
  - name: cpu
    machineType: n2-standard-8
    nodes: {min: 1, max: 3}
  - name: l4
    machineType: g2-standard-24
    nodes: {min: 1, max: 4}
  - name: tpu
    machineType: ct5lp-hightpu-4t
    topology: 2x4
    slices: 2

storage:
  buckets:
    - {name: acme-ml-runs, hierarchical: true, profile: checkpointing, teams: [vision]}
    - {name: acme-ml-corpus, readOnly: true, profile: training, teams: [vision, speech]}
  volumes:
    - {name: scratch, tier: lustre, size: 18000Gi, throughput: 500, teams: [vision, speech]}
    - name: weights
      tier: hyperdisk-ml
      existing: {disk: llama-weights, zone: us-central1-a}
      teams: [vision]

kueue: {}
teams:
  - {name: vision, quota: {tpu: 16}}
  - {name: speech}

ray:
  - name: main
    workers: [{pool: l4, min: 1, max: 2}]
tensorboard: {}

manifests:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: vision}
    data: {learning-rate: "3e-4"}
