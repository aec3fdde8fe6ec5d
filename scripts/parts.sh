# shellcheck shell=bash
# The real parts that tests and benchmarks need. Each provide_* function finds or installs one and exports its
# place, or sets $missing to the reason and fails.

cache=${KEELWAY_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/keelway-test}
shared=$(dirname "$PWD")/shared
raw=https://raw.githubusercontent.com
google=$raw/GoogleCloudPlatform
missing=

lacks() {
  # shellcheck disable=SC2034 # The caller reads it.
  missing=$1
  return 1
}

# conda_install FOLDER PACKAGE...: puts the packages' programs first on PATH.
conda_install() {
  local prefix=$cache/$1 conda
  shift
  if [[ $(cat "$prefix/.packages" 2>/dev/null) != "$*" ]]; then
    conda=$(type -P micromamba mamba conda | head -1)
    [[ -n $conda ]] || lacks "installing $* needs micromamba, mamba or conda" || return
    rm -rf "$prefix"
    "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2 ||
      lacks "could not install $* from conda-forge" || return
    echo "$*" >"$prefix/.packages"
  fi
  export PATH=$prefix/bin:$PATH
}

# apt_install PACKAGE...: does nothing unless it runs as root, with apt-get.
apt_install() {
  if [[ $EUID -eq 0 ]] && type -P apt-get >/dev/null; then
    { apt-get update -qq && apt-get install -qq --yes "$@"; } >/dev/null
  fi
}

# download FILE URL, where FILE is under the upstream folder.
download() {
  local file=$KEELWAY_TEST_UPSTREAM/$1
  [[ -s $file ]] && return
  if curl --fail --silent --location --max-time 120 --create-dirs --output "$file.part" "$2"; then
    mv "$file.part" "$file"
  else
    lacks "could not download $2"
  fi
}

if [[ -d $shared/upstream ]]; then
  export KEELWAY_TEST_UPSTREAM=$shared/upstream
else
  export KEELWAY_TEST_UPSTREAM=$cache/upstream
fi

provide_kubernetes() {
  conda_install kubernetes 'kubernetes-server=1.34' 'kubernetes-client=1.34' etcd
}

provide_controllers() {
  local program
  for program in kueue-manager jobset-manager kuberay-manager; do
    type -P "$program" >/dev/null || lacks "$program is not on PATH" || return
  done
}

# download_all URL FOLDER FILE[=PATH]...: each FILE of FOLDER is at URL/PATH, or else URL/FILE.
download_all() {
  local url=$1 folder=$2 entry
  shift 2
  for entry in "$@"; do
    download "$folder/${entry%%=*}" "$url/${entry#*=}" || return
  done
}

provide_manifests() {
  download_all https://github.com/kubernetes-sigs/kueue/releases/download bundles \
    kueue-v0.19.2.yaml=v0.19.2/manifests.yaml kueue-v0.8.4.yaml=v0.8.4/manifests.yaml &&
    download bundles/jobset-v0.12.0.yaml \
      https://github.com/kubernetes-sigs/jobset/releases/download/v0.12.0/manifests.yaml &&
    download_all "$raw/ray-project/kuberay/v1.7.0/ray-operator/config/crd/bases" crds/kuberay \
      ray.io_ray{clusters,jobs}.yaml &&
    download_all "$google/gke-networking-api/v0.2.0/config/crds" crds/gke-networking-api \
      networking.gke.io_{networks,gkenetworkparamsets}.yaml &&
    download_all "$google/prometheus-engine/v0.17.2/charts/operator/crds" crds/prometheus-engine \
      monitoring.googleapis.com_podmonitorings.yaml &&
    download_all "$google/gke-managed-certs/v1.2.12/deploy" crds/gke-managed-certs \
      managedcertificates-crd.yaml
}

provide_tfvars() {
  local gke=$google/ai-on-gke/db7b4f55959996c1d42e01050282895e3c1180bd
  local a3=$google/ai-infra-cluster-provisioning/2ff9b954ae68d6912848cbfa3ad92c553092a4e8
  local nemo=$google/nvidia-nemo-on-gke/d685ebeedac96404a6268404fce83f485f721cdf
  download_all "$gke/infrastructure" tfvars/infrastructure platform.tfvars &&
    download_all "$gke/infrastructure/tfvars_tests" tfvars/infrastructure \
      standard-gke-public.platform.tfvars &&
    download_all "$gke/infrastructure/tfvars_examples" tfvars/infrastructure platform.complete.tfvars \
      {autopilot-gke-with-{existing,new},standard-gke-with-{exisiting,new}}-network.platform.tfvars &&
    download_all "$gke/applications/ray" tfvars/ray workloads.tfvars &&
    download_all "$gke/applications/ray/tfvars_examples" tfvars/ray \
      raycluster-with-{gcsfuse-volumes,grafana-dashboard,iap-auth,workload-identity}.tfvars \
      simple-raycluster-with-{existing,new}-gke-cluster.tfvars &&
    download_all "$a3" tfvars/a3 example.tfvars=a3/examples/gke-beta/terraform.tfvars \
      continuous-test.tfvars=test/continuous/a3/terraform/modules/cluster/gke-beta/input/simple.tfvars &&
    download_all "$nemo/infra" tfvars/nemo 1-bootstrap.tfvars=1-bootstrap/terraform.auto.tfvars \
      2-setup.tfvars=2-setup/terraform.auto.tfvars 3-config.tfvars=3-config/terraform.auto.tfvars
}

provide_recordings() {
  [[ -d $KEELWAY_TEST_UPSTREAM/recordings ]] ||
    lacks "there is no folder $KEELWAY_TEST_UPSTREAM/recordings"
}

provide_python() {
  type -P python3 >/dev/null || lacks "python3 is not on PATH"
}

provide_gcloud() {
  type -P gcloud >/dev/null || lacks "gcloud is not on PATH"
}

provide_pubsub_emulator() {
  provide_gcloud || return
  type -P java >/dev/null || lacks "java is not on PATH" || return
  local jars
  jars=("$(dirname "$(readlink -f "$(type -P gcloud)")")"/../platform/pubsub-emulator/lib/*-all.jar)
  export KEELWAY_TEST_PUBSUB_EMULATOR=${jars[0]}
  [[ -f ${jars[0]} ]] || lacks "gcloud lacks its pubsub-emulator component"
}

# The newest that Infrastructure Manager runs.
provide_terraform() {
  export KEELWAY_TEST_TERRAFORM=$cache/terraform
  conda_install terraform terraform=1.5.7 terraform-provider-google=7.33 terraform-provider-http=3.6
}

provide_bench_tools() {
  export KEELWAY_BENCH_PLUGINS=$cache/bench-terraform/plugins
  type -P haproxy ip >/dev/null || apt_install haproxy iproute2
  type -P haproxy >/dev/null && type -P ip >/dev/null ||
    lacks "haproxy and ip are not both on PATH" || return
  conda_install bench-terraform terraform=1.15 terraform-provider-google=7.33 \
    terraform-provider-kubernetes=3.1 terraform-provider-time=0.14
}

provide_chromium() {
  type -P chromium chromedriver >/dev/null || apt_install chromium chromium-driver
  KEELWAY_TEST_CHROMIUM=$(type -P chromium) && type -P chromedriver >/dev/null ||
    lacks "chromium and chromedriver are not both on PATH" || return
  export KEELWAY_TEST_CHROMIUM
}

# pip_install PACKAGE
pip_install() {
  local venv=$cache/python
  export KEELWAY_TEST_PYTHON=$venv/bin/python
  { { [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"; } && "$venv/bin/pip" install --quiet "$1"; } ||
    lacks "could not install $1"
}

provide_cloudevents_sdk() {
  pip_install 'cloudevents==2.2.*'
}

provide_request_checker() {
  export KEELWAY_TEST_REQUEST_CHECKER=${KEELWAY_TEST_REQUEST_CHECKER:-$shared/tools/check-requests}
  [[ -f $KEELWAY_TEST_REQUEST_CHECKER ]] ||
    lacks "KEELWAY_TEST_REQUEST_CHECKER names no checker of request logs" || return
  pip_install google-api-python-client || return
  # This document claims v1's paths with other schemas, so either could be matched. Keelway calls v1.
  rm -f "$cache"/python/lib/*/site-packages/googleapiclient/discovery_cache/documents/compute.preview.json
}

provide_peers() {
  local xpk=$cache/xpk
  export KEELWAY_TEST_XPK=$xpk/bin/xpk KEELWAY_TEST_FRAMEWORKS=$cache/frameworks/bin
  # In a subshell, so that its Python does not come first for the other tiers.
  { (conda_install frameworks python=3.12 pip pytorch-cpu) &&
    "$KEELWAY_TEST_FRAMEWORKS/pip" install --quiet jax &&
    python3 -m venv "$xpk" && "$xpk/bin/pip" install --quiet xpk==1.16.0; } ||
    lacks "could not install PyTorch, JAX and xpk"
}
