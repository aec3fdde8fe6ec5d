# yaml-language-server: $schema=<SCHEMA>
# A private GKE cluster with a network of its own. Only name, project and location are required.
apiVersion: keelway/v1
name: <NAME>
project: <PROJECT>
location: <LOCATION>  # a region, or a zone for a zonal cluster

nodePools:
  - name: cpu
    machineType: n2-standard-8
    nodes: {min: 1, max: 3}  # totals over all zones; a plain number is a fixed size
  - name: l4
    machineType: g2-standard-24  # the machine type implies its GPUs: here two L4s
    nodes: {min: 0, max: 2}  # no GPU is billed until a job asks for one
    # capacity: [spot]  # or on-demand, flex-start, queued, {reservation: NAME}

# Data outlives a destroy, unless that is given --delete-data.
storage:
  buckets:
    - name: <BUCKET>  # unique across Google Cloud; at /data in Ray's pods
      # teams: [vision]
  # volumes: [{name: shared, size: 1Ti}]  # Filestore

kueue: {}  # a queue called main, sized from the pools

ray:
  - name: main
    workers: [{pool: l4, min: 0, max: 2}]

tensorboard: {}

# Each team gets a namespace, an identity and its share of the pools.
# teams:
#   - {name: vision, share: 3, members: ["user:you@example.com"]}
#   - {name: speech, share: 1}

# Destroy it automatically after this long. That needs Keelway's service (--topic), or --sandbox.
# expiry: {after: 72h}
