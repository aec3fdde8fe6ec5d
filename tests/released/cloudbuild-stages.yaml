# Deploys a spec from Cloud Build, one step for each stage. See docs/operating.md.
# Consent flags, such as --allow-delete pool/l4, go on the first step.
# Substitute _IMAGE, Keelway's image, and _STATE, the gs://BUCKET that holds the record.
substitutions:
  _SPEC: spec.yaml

timeout: 14400s

options:
  logging: CLOUD_LOGGING_ONLY

steps:
  - id: apis
    name: ${_IMAGE}
    args: [stage, apis, "${_SPEC}", --state, "${_STATE}"]
    waitFor: ["-"]
  - id: preflight
    name: ${_IMAGE}
    args: [stage, preflight, "${_SPEC}", --state, "${_STATE}"]
    waitFor: [apis]
  - id: removal
    name: ${_IMAGE}
    args: [stage, removal, "${_SPEC}", --state, "${_STATE}"]
    waitFor: [preflight]
  - id: network
    name: ${_IMAGE}
    args: [stage, network, "${_SPEC}", --state, "${_STATE}"]
    waitFor: [preflight, removal]
  - id: fabric
    name: ${_IMAGE}
    args: [stage, fabric, "${_SPEC}", --state, "${_STATE}"]
    waitFor: [preflight, removal]
  - id: accounts
    name: ${_IMAGE}
    args: [stage, accounts, "${_SPEC}", --state, "${_STATE}"]
    waitFor: [preflight, removal]
  - id: storage
    name: ${_IMAGE}
    args: [stage, storage, "${_SPEC}", --state, "${_STATE}"]
    waitFor: [preflight, removal]
  - id: cluster
    name: ${_IMAGE}
    args: [stage, cluster, "${_SPEC}", --state, "${_STATE}"]
    waitFor: [network, accounts]
  - id: node-pools
    name: ${_IMAGE}
    args: [stage, node-pools, "${_SPEC}", --state, "${_STATE}"]
    waitFor: [fabric, cluster]
  - id: workspace
    name: ${_IMAGE}
    args: [stage, workspace, "${_SPEC}", --state, "${_STATE}"]
    waitFor: [storage, cluster]
  - id: kueue
    name: ${_IMAGE}
    args: [stage, kueue, "${_SPEC}", --state, "${_STATE}"]
    waitFor: [cluster]
  - id: queues
    name: ${_IMAGE}
    args: [stage, queues, "${_SPEC}", --state, "${_STATE}"]
    waitFor: [node-pools, workspace, kueue]
  - id: ray
    name: ${_IMAGE}
    args: [stage, ray, "${_SPEC}", --state, "${_STATE}"]
    waitFor: [queues]
  - id: tensorboard
    name: ${_IMAGE}
    args: [stage, tensorboard, "${_SPEC}", --state, "${_STATE}"]
    waitFor: [workspace, kueue]
  - id: verify
    name: ${_IMAGE}
    args: [stage, verify, "${_SPEC}", --state, "${_STATE}"]
    waitFor: [ray, tensorboard]
