//! An operator, installed from its release bundle and shared by the cluster's deployments. Its
//! namespace carries their labels and is the first thing made and the last thing deleted.

use std::marker::PhantomData;

use async_trait::async_trait;
use futures::future::OptionFuture;
use futures::{StreamExt, TryStreamExt, join, stream, try_join};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::manifest::{self, FIELD_MANAGER, annotation};
use super::namespace::{self, Namespace};
use super::operator_settings::Settings;
use super::{crds, sharing};
use crate::cloud::{ClusterAt, Collection, Fault, FaultClass, Kube, OrAbsent};
use crate::record::ResourceId;
use crate::resources::bundles::{AllowList, Bundle, Release};
use crate::resources::{
    Change, Context, Declaration, Found, GKE_ADMIN, Health, Kind, Mark, ObservedState, Output,
    Permissions, Purpose, Started, When,
};
use crate::spec::Labels;

/// The bundle's digest. On each object once applied, and on the namespace once all are.
pub(super) const APPLIED: &str = "keelway-bundle";
/// Older releases of Kueue run this sidecar from a repository that no longer exists.
const REMOVED_PROXY: &str = "gcr.io/kubebuilder/kube-rbac-proxy";
pub const PROXY: &str = "registry.k8s.io/kubebuilder/kube-rbac-proxy:v0.16.0";
const CALLS_AT_ONCE: usize = 8;

/// A project of kubernetes-sigs, whose bundle names its objects after it.
#[async_trait]
pub trait Product: Send + Sync + 'static {
    const NAME: &'static str;
    const NAMESPACE: &'static str;
    const CONTROLLER: &'static str;
    /// Best first.
    const API_VERSIONS: &'static [&'static str];
    /// While objects of this kind exist, someone still uses the operator.
    const MAIN_KIND: &'static str;
    /// For an operator whose version a spec can choose.
    const ALLOW_LIST: Option<&'static AllowList> = None;

    /// Asked once its controller is available.
    async fn probe(_kube: &Kube, _api_version: &str) -> Result<Health, Fault> {
        Ok(Health::Ready)
    }

    /// Done once its controller is gone, before its CRDs go.
    async fn free_objects(_kube: &Kube) -> Result<(), Fault> {
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Operator<P> {
    pub cluster: ClusterAt,
    #[serde(skip)]
    product: PhantomData<P>,
}

#[derive(Serialize, Deserialize)]
pub struct OperatorConfig {
    pub version: String,
    /// An installation that is not Keelway's is of that version, and is to be taken over.
    pub adopts: bool,
    /// None leaves the bundle as it is.
    pub settings: Option<Settings>,
}

pub struct LiveOperator {
    namespace: Value,
    version: Option<String>,
    mark: Mark,
    /// Its controller is meant to run, and its webhooks are registered.
    has_parts: bool,
    is_being_adopted: bool,
    /// The digest of the settings that its controller runs with.
    settings: Option<String>,
    /// Its configuration file has lost some of them.
    was_edited: bool,
}

impl LiveOperator {
    fn version(&self) -> Option<&str> {
        self.version.as_deref()
    }

    fn digest(&self) -> Option<&str> {
        annotation(&self.namespace, APPLIED)
    }

    fn is_whole(&self) -> bool {
        self.has_parts && self.digest().is_some()
    }

    /// A change under another deployment would have the two fight over it.
    fn is_alone(&self) -> bool {
        matches!(self.mark, Mark::Shared { used_by_others: false, .. })
    }

    fn version_change(&self, config: &OperatorConfig) -> Option<Change> {
        Change::in_place("version", self.version(), Some(&config.version))
            .filter(|_| self.is_alone())
    }

    fn settings_change(&self, config: &OperatorConfig) -> Option<Change> {
        let digest = Some(config.settings.as_ref()?.digest());
        let is_ours_to_set = self.has_parts && (self.is_alone() || self.settings.is_none());
        let change =
            Change::in_place("settings", &self.settings, &digest).filter(|_| is_ours_to_set);
        change.or(Change::in_place("configuration", !self.was_edited, true))
    }
}

/// Installed in this order and removed in reverse. Webhooks fail closed, and a dead APIService
/// blocks namespace deletion, so both exist only while the controller does.
#[derive(Clone, Copy, PartialEq, strum::EnumIter)]
enum Layer {
    Definitions,
    Support,
    Controller,
    Hooks,
}

impl Layer {
    fn objects(self, bundle: &Bundle) -> impl Iterator<Item = &Value> {
        bundle.objects.iter().filter(move |object| {
            self == match object["kind"].as_str().unwrap_or_default() {
                "Namespace" => return false,
                "CustomResourceDefinition" => Self::Definitions,
                "Deployment" => Self::Controller,
                "APIService"
                | "MutatingWebhookConfiguration"
                | "ValidatingWebhookConfiguration" => Self::Hooks,
                _ => Self::Support,
            }
        })
    }
}

async fn all_of(calls: Vec<impl Future<Output = Result<(), Fault>>>) -> Result<(), Fault> {
    stream::iter(calls).buffer_unordered(CALLS_AT_ONCE).try_collect().await
}

/// One try at applying a bundle.
struct Install<'a> {
    kube: &'a Kube,
    digest: &'a str,
    settings: Option<&'a Settings>,
    is_first_try: bool,
}

/// Skips what an interrupted install has applied, so that each try gets further.
async fn apply_once(install: &Install<'_>, object: &Value) -> Result<(), Fault> {
    let Install { kube, digest, settings, is_first_try } = *install;
    let (collection, name) = Collection::of(object);
    let live = match (is_first_try, Settings::configures(object)) {
        (true, _) => None,
        (false, true) => kube.get(&collection, name).await?,
        (false, false) => kube.get_metadata(&collection, name).await?,
    };
    let applied =
        live.filter(|live| matches!(annotation(live, APPLIED), Some(own) if own == digest));
    // The controller is always applied, which mends one that was scaled down.
    let is_adjusted =
        Settings::configures(object) || object["kind"] == "MutatingWebhookConfiguration";
    if applied.is_some() && object["kind"] != "Deployment" && !(is_adjusted && settings.is_some()) {
        return Ok(());
    }
    let as_installed = |object, digest| {
        let mut object = as_installed(object, digest);
        settings.inspect(|settings| settings.apply_to(&mut object, applied.as_ref()));
        object
    };
    let applying = kube.apply(FIELD_MANAGER, &as_installed(object, digest));
    match applying.await {
        // An earlier release may have stored objects in a version that this one lacks.
        Err(fault)
            if fault.class == FaultClass::Invalid
                && object["kind"] == "CustomResourceDefinition" =>
        {
            let mut definition = as_installed(object, digest);
            crds::carry_stored_versions(kube, &mut definition).await?;
            kube.apply(FIELD_MANAGER, &definition).await
        }
        result => result,
    }
}

pub fn as_installed(object: &Value, digest: &str) -> Value {
    let mut object = object.clone();
    object["metadata"]["annotations"][APPLIED] = json!(digest);
    let containers = object.pointer_mut("/spec/template/spec/containers");
    for container in containers.and_then(Value::as_array_mut).into_iter().flatten() {
        if container["image"].as_str().is_some_and(|image| image.starts_with(REMOVED_PROXY)) {
            container["image"] = json!(PROXY);
        }
    }
    object
}

async fn remove(kube: &Kube, object: &Value) -> Result<(), Fault> {
    let (collection, name) = Collection::of(object);
    match kube.get_metadata(&collection, name).await? {
        Some(live) => kube.delete(&collection, &live).await,
        None => Ok(()),
    }
}

async fn has_webhooks(kube: &Kube, product: &str) -> Result<bool, Fault> {
    let exists = async |phase: &str| {
        let kind = format!("{phase}WebhookConfiguration");
        let hooks = Collection::new("admissionregistration.k8s.io/v1", &kind, None);
        let name = format!("{product}-{}-webhook-configuration", phase.to_lowercase());
        kube.get_metadata(&hooks, &name).await.map(|found| found.is_some())
    };
    Ok(try_join!(exists("Mutating"), exists("Validating"))? == (true, true))
}

impl<P: Product> Operator<P> {
    pub const INSTALLED_VERSION: Output<Self, String> = Output::named("version");
    pub const INSTALLED_DIGEST: Output<Self, String> = Output::named("digest");

    pub fn on(cluster: ClusterAt) -> Self {
        Self { cluster, product: PhantomData }
    }

    pub fn bundle(version: &str) -> Release {
        let releases = format!("https://github.com/kubernetes-sigs/{}/releases/download", P::NAME);
        Release {
            file: format!("{}-{version}.yaml", P::NAME),
            url: format!("{releases}/{version}/manifests.yaml"),
            allow_list: P::ALLOW_LIST,
        }
    }

    /// On the namespace, before an install starts: which bundle a removal must undo.
    fn version_key() -> String {
        format!("keelway-{}-version", P::NAME)
    }

    fn namespace(&self) -> Namespace {
        Namespace { cluster: self.cluster.clone(), name: P::NAMESPACE.to_owned(), team: None }
    }

    async fn check_definitions(&self, cx: &Context, version: &str) -> Result<(), Fault> {
        let bundle = cx.provider.bundles.load_and_keep(&Self::bundle(version)).await?;
        let kube = cx.kube(&self.cluster).await?;
        let new = Layer::Definitions.objects(&bundle);
        all_of(new.map(|crd| crds::check_replaceable(&kube, crd)).collect()).await
    }

    /// Removes what the new release has dropped, but for CRDs, which hold users' objects.
    async fn prune(&self, cx: &Context, live: &LiveOperator, new: &str) -> Result<(), Fault> {
        let Some(old) = live.version() else { return Ok(()) };
        let bundles = &cx.provider.bundles;
        let (old, new) = (
            bundles.load_to_remove(&Self::bundle(old), live.digest()).await?,
            bundles.load_and_keep(&Self::bundle(new)).await?,
        );
        // A Deployment's selector and a binding's role cannot be edited.
        let identity = |object: &Value| {
            let selector = object["spec"]["selector"].get("matchLabels");
            json!([
                object["kind"],
                object["metadata"]["namespace"],
                object["metadata"]["name"],
                selector,
                object["roleRef"]
            ])
        };
        let staying: Vec<Value> = new.objects.iter().map(identity).collect();
        let kube = cx.kube(&self.cluster).await?;
        for layer in [Layer::Hooks, Layer::Controller, Layer::Support] {
            let dropped = layer.objects(&old).filter(|object| !staying.contains(&identity(object)));
            all_of(dropped.map(|object| remove(&kube, object)).collect()).await?;
        }
        Ok(())
    }

    async fn install(
        &self,
        cx: &Context,
        version: &str,
        config: &OperatorConfig,
        is_first_try: bool,
    ) -> Started {
        let bundle = cx.provider.bundles.load_and_keep(&Self::bundle(version)).await?;
        let kube = cx.kube(&self.cluster).await?;
        let stamp = async |applied: Option<&str>| {
            let patch = json!({"metadata": {"annotations": {Self::version_key(): version, APPLIED: applied}}});
            kube.merge(&namespace::namespaces(), P::NAMESPACE, &patch).await
        };
        self.namespace().join(cx, &Labels::new()).await?;
        stamp(None).await?;
        for object in bundle.objects.iter().filter(|object| object["kind"] == "Namespace") {
            kube.apply(FIELD_MANAGER, object).await?;
        }
        let settings = config.settings.as_ref();
        let install = Install { kube: &kube, digest: &bundle.digest, settings, is_first_try };
        for layer in <Layer as strum::IntoEnumIterator>::iter() {
            all_of(layer.objects(&bundle).map(|object| apply_once(&install, object)).collect())
                .await?;
        }
        stamp(Some(&bundle.digest)).await.map(|()| None)
    }
}

#[async_trait]
impl<P: Product> Kind for Operator<P> {
    const KIND: &'static str = P::NAME;
    const PERMISSIONS: Permissions = &[
        ("container.apiServices", "create delete get update"),
        ("container.pods", "delete list update"),
        ("container.clusterRoleBindings", "create delete get update"),
        ("container.customResourceDefinitions", "create delete get update"),
        ("container.mutatingWebhookConfigurations", "create delete get update"),
        ("container.validatingWebhookConfigurations", "create delete get update"),
        // Its roles hold rights that Keelway lacks, and only `bind` and `escalate` can hand those out.
        ("container.clusterRoles", "bind create delete escalate get update"),
        ("container.roles", "bind escalate"),
    ];
    type Config = OperatorConfig;
    type Live = LiveOperator;

    fn id(&self) -> ResourceId {
        ResourceId::new(Self::KIND, &self.cluster.name)
    }

    fn declare(&self, _: Option<&OperatorConfig>) -> Declaration {
        Declaration::in_cluster(&self.cluster).checks(
            When::InCluster,
            "container.clusterRoles.escalate",
            GKE_ADMIN,
        )
    }

    async fn observe(&self, cx: &Context, config: Option<&OperatorConfig>) -> Found<LiveOperator> {
        let Some(kube) = cx.kube(&self.cluster).await.or_absent()? else { return Ok(None) };
        let (namespaces, deployments) =
            (namespace::namespaces(), Collection::new("apps/v1", "Deployment", Some(P::NAMESPACE)));
        // Its own install has just applied the webhooks, and it is now read again and again.
        let is_settling = cx.call.purpose == Purpose::Settle && cx.call.accepted > 0;
        let hooks = (!is_settling && cx.call.purpose != Purpose::Remove)
            .then(|| has_webhooks(&kube, P::NAME));
        let settings = config.and_then(|config| config.settings.as_ref());
        let configured =
            settings.filter(|settings| !is_settling && settings.configuration != json!({}));
        let (maps, map) = (
            Collection::new("v1", "ConfigMap", Some(P::NAMESPACE)),
            format!("{}-manager-config", P::NAME),
        );
        let (map, namespace, controller, hooks, served) = join!(
            OptionFuture::from(configured.map(|_| kube.get(&maps, &map))),
            kube.get(&namespaces, P::NAMESPACE),
            kube.get(&deployments, P::CONTROLLER),
            OptionFuture::from(hooks),
            OptionFuture::from((!is_settling).then(|| kube.served(P::API_VERSIONS))),
        );
        // Someone else's installation may live in another namespace.
        let (namespace, controller) = (namespace?.unwrap_or_default(), controller?);
        let mut health = controller.as_ref().map(manifest::rollout).unwrap_or_default();
        let api_version = match served {
            Some(served) => served?,
            None if health == Health::Ready => kube.served(P::API_VERSIONS).await?,
            None => P::API_VERSIONS.first().copied(),
        };
        let mut mark = sharing::mark(cx, &namespace);
        if mark == Mark::None && api_version.is_none() {
            return Ok(None);
        }
        let is_being_adopted = mark == Mark::None
            && controller.is_some()
            && config.is_some_and(|config| config.adopts);
        if is_being_adopted {
            mark = Mark::Shared { used_by_us: false, used_by_others: false };
        }
        match (cx.call.purpose, api_version, &mut mark) {
            (Purpose::Settle, Some(api_version), _) if health == Health::Ready => {
                health = P::probe(&kube, api_version).await?;
            }
            (Purpose::Settle, None, _) => {
                health = Health::Starting("its API is not served yet".into())
            }
            // Ours are gone by now. Removing it would take other people's objects with it.
            (Purpose::Remove, Some(api_version), Mark::Shared { used_by_others, .. })
                if controller.is_some() =>
            {
                let objects = Collection::new(api_version, P::MAIN_KIND, None);
                *used_by_others |= kube.find(&objects, "", |_| true).await?.is_some();
            }
            _ => {}
        }
        let version = annotation(&namespace, &Self::version_key()).map(str::to_owned);
        let mut state =
            ObservedState { mark: mark.clone(), ..manifest::observed_state(&namespace, health) };
        Self::INSTALLED_VERSION.set(&mut state, version.clone());
        Self::INSTALLED_DIGEST.set(&mut state, annotation(&namespace, APPLIED).map(str::to_owned));
        let digest = controller.as_ref().and_then(Settings::digest_in).map(str::to_owned);
        let map = map.transpose()?.flatten().unwrap_or_default();
        let was_edited =
            configured.is_some_and(|own| digest == Some(own.digest()) && !own.is_in(&map));
        let runs = controller.is_some_and(|controller| controller["spec"]["replicas"] != 0);
        let has_parts = runs && hooks.transpose()?.unwrap_or(true);
        Ok(Some((
            LiveOperator {
                namespace,
                version,
                mark,
                has_parts,
                is_being_adopted,
                settings: digest,
                was_edited,
            },
            state,
        )))
    }

    fn diff(&self, cx: &Context, config: &OperatorConfig, live: &LiveOperator) -> Vec<Change> {
        if live.is_being_adopted {
            return Change::all([Change::marking(&Mark::None)]);
        }
        let own = [
            live.version_change(config),
            live.settings_change(config),
            Change::in_place("installed", live.is_whole(), true),
        ];
        [Change::all(own), sharing::diff(cx, &live.namespace)].concat()
    }

    async fn create(&self, cx: &Context, config: &OperatorConfig) -> Started {
        self.install(cx, &config.version, config, true).await
    }

    async fn update(&self, cx: &Context, config: &OperatorConfig, live: &LiveOperator) -> Started {
        if live.is_being_adopted {
            // The version first, or a joined one without one would be installed over.
            let patch = json!({"metadata": {"annotations": {Self::version_key(): config.version, APPLIED: "adopted"}}});
            cx.kube(&self.cluster)
                .await?
                .merge(&namespace::namespaces(), P::NAMESPACE, &patch)
                .await?;
            return self.namespace().join(cx, &Labels::new()).await;
        }
        match (
            live.version_change(config),
            live.is_whole() && live.settings_change(config).is_none(),
        ) {
            (Some(_), _) => {
                self.check_definitions(cx, &config.version).await?;
                self.prune(cx, live, &config.version).await?;
                self.install(cx, &config.version, config, false).await
            }
            (None, false) => {
                self.install(cx, live.version().unwrap_or(&config.version), config, false).await
            }
            (None, true) => self.namespace().join(cx, &Labels::new()).await,
        }
    }

    async fn delete(&self, cx: &Context, live: &LiveOperator) -> Started {
        if let Some(version) = live.version() {
            let bundle =
                cx.provider.bundles.load_to_remove(&Self::bundle(version), live.digest()).await?;
            let kube = cx.kube(&self.cluster).await?;
            for layer in <Layer as strum::IntoEnumIterator>::iter().rev() {
                if layer == Layer::Definitions {
                    P::free_objects(&kube).await?;
                }
                all_of(layer.objects(&bundle).map(|object| remove(&kube, object)).collect())
                    .await?;
            }
        }
        let kube = cx.kube(&self.cluster).await?;
        kube.delete(&namespace::namespaces(), &live.namespace).await.map(|()| None)
    }

    async fn release(&self, cx: &Context, _: &LiveOperator) -> Started {
        self.namespace().leave(cx).await
    }
}
