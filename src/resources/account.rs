//! A Google service account.

use async_trait::async_trait;
use google_cloud_iam_admin_v1::model::ServiceAccount;
use google_cloud_wkt::FieldMask;
use serde::{Deserialize, Serialize};

use super::grant::{AllowedMembers, ExtraMembers, Holder};
use super::kind::{Context, Observed, Started};
use super::{Change, Health, Kind, Mark, Sighting};
use crate::cloud::{Api, OrAbsent};
use crate::record::ResourceId;

const DOMAIN: &str = ".iam.gserviceaccount.com";

#[derive(Clone, Serialize, Deserialize)]
pub struct Account {
    pub project: String,
    pub name: String,
    /// Only for Google's own accounts, such as Compute Engine's default one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    domain: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct AccountWant {
    pub display_name: String,
    /// Who may act as it. None if that is not Keelway's to say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub users: Option<AllowedMembers>,
}

pub struct LiveAccount {
    mark: Mark,
    extra_users: ExtraMembers,
}

impl Account {
    pub fn new(project: String, name: String) -> Self {
        Self { project, name, domain: None }
    }

    /// It is taken to be in `project` if the email names none.
    pub fn of_email(email: &str, project: String) -> Self {
        let (name, domain) = email.split_once('@').unwrap_or((email, ""));
        match domain.strip_suffix(DOMAIN) {
            Some(project) => Self::new(project.to_owned(), name.to_owned()),
            None => Self { project, name: name.to_owned(), domain: Some(domain.to_owned()) },
        }
    }

    pub fn email(&self) -> String {
        match &self.domain {
            Some(domain) => format!("{}@{domain}", self.name),
            None => format!("{}@{}{DOMAIN}", self.name, self.project),
        }
    }

    pub fn member(&self) -> String {
        format!("serviceAccount:{}", self.email())
    }

    pub fn path(&self) -> String {
        format!("projects/{}/serviceAccounts/{}", self.project, self.email())
    }
}

#[async_trait]
impl Kind for Account {
    const KIND: &'static str = "account";
    type Want = AccountWant;
    type Live = LiveAccount;

    fn id(&self) -> ResourceId {
        ResourceId::new(Self::KIND, &self.name)
    }

    fn api(&self) -> Option<Api> {
        Some(Api::Iam)
    }

    async fn observe(&self, cx: &Context, want: Option<&AccountWant>) -> Observed<LiveAccount> {
        let get = cx.google().iam().await?.get_service_account().set_name(self.path());
        let Some(live) = get.send().await.or_absent()? else { return Ok(None) };
        let mark = Mark::from_description(&live.description);
        let users = want.and_then(|want| want.users.as_ref()).filter(|_| mark != Mark::None);
        let extra_users = ExtraMembers::find(cx, Holder::Account(self.clone()), users).await?;
        let disabled = live.disabled.then(|| Health::Broken("the account is disabled".into()));
        let sighting = Sighting {
            mark: mark.clone(),
            cloud_id: Some(live.unique_id),
            health: disabled.unwrap_or_default(),
            ..Sighting::default()
        };
        Ok(Some((LiveAccount { mark, extra_users }, sighting)))
    }

    fn diff(&self, _: &Context, _: &AccountWant, live: &LiveAccount) -> Vec<Change> {
        Change::all([Change::marking(&live.mark), live.extra_users.change()])
    }

    async fn update(&self, cx: &Context, _: &AccountWant, live: &LiveAccount) -> Started {
        if live.mark != Mark::None {
            return live.extra_users.remove(cx, Holder::Account(self.clone())).await.map(|()| None);
        }
        // Of all that is adopted, only an account can be made to say where its record is.
        let account = ServiceAccount::new()
            .set_name(self.path())
            .set_description(cx.call.owner.description());
        let patch = cx.google().iam().await?.patch_service_account().set_service_account(account);
        patch.set_update_mask(FieldMask::default().set_paths(["description"])).send().await?;
        Ok(None)
    }

    async fn create(&self, cx: &Context, want: &AccountWant) -> Started {
        let account = ServiceAccount::new()
            .set_display_name(&want.display_name)
            .set_description(cx.call.owner.description());
        let create = cx.google().iam().await?.create_service_account();
        let create = create.set_name(format!("projects/{}", self.project));
        create.set_account_id(&self.name).set_service_account(account).send().await?;
        Ok(None)
    }

    async fn delete(&self, cx: &Context, _: &LiveAccount) -> Started {
        cx.google().iam().await?.delete_service_account().set_name(self.path()).send().await?;
        Ok(None)
    }
}
