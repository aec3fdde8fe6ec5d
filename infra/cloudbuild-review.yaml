# Plans on a pull request, and deploys that plan on merge. See docs/changes.md.
# Substitute _IMAGE, Keelway's image, and _STATE, the gs://BUCKET that holds the record.
substitutions:
  # The trigger on merge sets this to deploy.
  _ACTION: plan
  _SPEC: keelway.yaml
  _OVERLAY: ""
  # It holds the digest of the plan that is reviewed. Later lines hold consent, such as --allow-delete=pool/l4.
  _REVIEWED: plan.digest

timeout: 14400s

options:
  logging: CLOUD_LOGGING_ONLY
  automapSubstitutions: true

steps:
  # Keelway's image has no shell.
  - name: gcr.io/cloud-builders/docker
    script: |
      #!/usr/bin/env bash
      set -euo pipefail
      reviewed=()
      if [[ -f $_REVIEWED ]]; then read -r -d '' -a reviewed < <(tr -d '\r' <"$_REVIEWED") || true; fi
      args=("$_SPEC" "--state=$_STATE" "--expect-plan=${reviewed[0]:-none}" "${reviewed[@]:1}")
      if [[ -n ${_OVERLAY:-} ]]; then args+=("--overlay=$_OVERLAY"); fi
      case $_ACTION in
        # Its account can only read.
        plan) args+=(--output=markdown --waive=permissions) ;;
        deploy) args+=(--yes) ;;
        *) echo "_ACTION must be plan or deploy" >&2 && exit 2 ;;
      esac
      docker run --rm --network cloudbuild --volume "$PWD:/specs:ro" --workdir /specs \
        "$_IMAGE" "$_ACTION" "${args[@]}"
