//! Records, past revisions, receipts, rejections and early destroys, as JSON objects in a store.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::json;

use super::pointer::Pointer;
use super::{Generation, Listed, Store, StoreError};
use crate::clock::Time;
use crate::ids::digest;
use crate::record::{Key, OpenError, Receipt, Record, Rejection, RequestId, Revision, Summary};
use crate::spec::ProjectId;
use crate::spec::printable::shell_flag;

const RECEIPTS_FOR_AN_ID: usize = 50;
const REJECTIONS: &str = "rejections.json";
const REJECTIONS_KEPT: usize = 20;

#[derive(Clone)]
pub struct Records {
    store: Arc<dyn Store>,
    /// Listed in place of all projects, if the caller may not list those.
    own_project: Option<ProjectId>,
}

pub struct Stored {
    pub record: Record,
    pub generation: Generation,
}

#[derive(Default)]
pub struct Listing {
    pub deployments: Vec<Summary>,
    /// One bad record must not hide the others.
    pub unreadable: Vec<StoreError>,
}

impl Records {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store, own_project: None }
    }

    /// Only for a plan that this process will not carry out, since it may miss what deployments of
    /// other projects use.
    pub fn or_only_of(self, project: &ProjectId) -> Self {
        Self { own_project: Some(project.clone()), ..self }
    }

    /// The folder to list next, once a listing of all projects has met `error`.
    fn narrower(&self, error: StoreError) -> Result<String, StoreError> {
        match (error, &self.own_project) {
            (StoreError::Unusable { .. }, Some(project)) => Ok(format!("deployments/{project}")),
            (StoreError::Unusable { place, reason, remedy }, None)
                if reason.contains("storage.objects.list") =>
            {
                let remedy = format!(
                    "if you may read only some projects' records, give --project or PROJECT/NAME; \
                     otherwise {remedy}"
                );
                Err(StoreError::Unusable { place, reason, remedy })
            }
            (error, _) => Err(error),
        }
    }

    pub fn place(&self) -> String {
        self.store.place()
    }

    pub(super) fn store(&self) -> &dyn Store {
        &*self.store
    }

    pub async fn load(&self, key: &Key) -> Result<Option<Stored>, StoreError> {
        self.load_named(&record_name(key)).await
    }

    pub async fn get(&self, key: &Key) -> Result<Option<Record>, StoreError> {
        Ok(self.load(key).await?.map(|stored| stored.record))
    }

    pub async fn save(&self, record: &Record, over: Option<Generation>) -> Result<(), StoreError> {
        let name = record_name(&record.key());
        let bytes =
            serde_json::to_vec_pretty(record).map_err(|error| self.damaged(&name, &error))?;
        let summary = serde_json::to_string(&record.summary()).ok();
        self.store.write(&name, bytes.into(), summary, over).await
    }

    /// Stores an ended revision beside its record, which then need not hold it.
    pub async fn archive(&self, revision: &Revision) -> Result<(), StoreError> {
        let name = format!("revisions/{}/{}.json", Key::of(&revision.spec), revision.number);
        self.store.write_once(&name, format!("{:#}", json!(revision)).into()).await
    }

    pub async fn list(&self, project: Option<&ProjectId>) -> Result<Listing, StoreError> {
        let folder =
            project.map_or("deployments".to_owned(), |project| format!("deployments/{project}"));
        let (objects, unreadable) = match self.store.list_reachable(&folder).await {
            Err(error) if project.is_none() => {
                self.store.list_reachable(&self.narrower(error)?).await?
            }
            listed => listed?,
        };
        let mut listing = Listing { deployments: Vec::new(), unreadable };
        for object in objects {
            if let Some(summary) = object.summary.and_then(|json| serde_json::from_str(&json).ok())
            {
                listing.deployments.push(summary);
            } else if object.name.ends_with(".json") {
                match self.load_named(&object.name).await {
                    Ok(stored) => {
                        listing.deployments.extend(stored.map(|stored| stored.record.summary()))
                    }
                    Err(StoreError::Unreadable { .. }) if self.has_moved(&object.name).await? => {}
                    Err(error @ StoreError::Unreadable { .. }) => listing.unreadable.push(error),
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(listing)
    }

    async fn has_moved(&self, name: &str) -> Result<bool, StoreError> {
        let pointer = self.store.read(name).await?.and_then(|object| Pointer::read(&object.bytes));
        // One that is on its way is listed nowhere else, and it bills.
        Ok(pointer.is_some_and(|pointer| pointer.leaving.is_none()))
    }

    /// From names alone, so that it includes records that cannot be read.
    pub async fn keys(&self) -> Result<Vec<Key>, StoreError> {
        let key = |object: Listed| Key::of_file(object.name.strip_prefix("deployments/")?);
        let objects = match self.store.list("deployments").await {
            Err(error) => self.store.list(&self.narrower(error)?).await?,
            Ok(objects) => objects,
        };
        Ok(objects.into_iter().filter_map(key).collect())
    }

    /// Adds to the receipts of its id. If another handler answered the same request first, theirs stands.
    pub async fn save_receipt(&self, receipt: Receipt) -> Result<Receipt, StoreError> {
        // An id is nearly always new, which spares the read.
        let alone = json!([&receipt]).to_string().into();
        match self.store.write(&receipt_name(&receipt.id), alone, None, None).await {
            Err(StoreError::Conflict) => {}
            written => return written.map(|()| receipt),
        }
        let (mut receipts, over) = self.load_receipts(&receipt.id).await?;
        if let Some(first) =
            receipts.iter().find(|earlier| earlier.answers(&receipt.source, &receipt.digest))
        {
            return Ok(first.clone());
        }
        receipts.drain(..receipts.len().saturating_sub(RECEIPTS_FOR_AN_ID - 1));
        receipts.push(receipt.clone());
        let bytes = json!(receipts).to_string().into();
        self.store.write(&receipt_name(&receipt.id), bytes, None, over).await?;
        Ok(receipt)
    }

    /// An object that is missing or damaged counts as `T`'s default.
    pub(super) async fn read_or_default<T: DeserializeOwned + Default>(
        &self,
        name: &str,
    ) -> Result<(T, Option<Generation>), StoreError> {
        let object = self.store.read(name).await?;
        let value = object.as_ref().and_then(|object| serde_json::from_slice(&object.bytes).ok());
        Ok((value.unwrap_or_default(), object.map(|object| object.generation)))
    }

    /// Stores `time`, unless a later one is there.
    pub(super) async fn raise_time(&self, name: &str, time: Time) -> Result<(), StoreError> {
        let (earlier, over) = self.read_or_default::<Option<Time>>(name).await?;
        self.store.write(name, json!(earlier.max(Some(time))).to_string().into(), None, over).await
    }

    /// Newest first. Receipts hold the same, so a damaged list counts as empty.
    pub async fn rejections(&self) -> Result<(Vec<Rejection>, Option<Generation>), StoreError> {
        self.read_or_default(REJECTIONS).await
    }

    pub async fn note_rejection(&self, rejection: Rejection) -> Result<(), StoreError> {
        let (mut list, over) = self.rejections().await?;
        list.insert(0, rejection);
        list.truncate(REJECTIONS_KEPT);
        self.store.write(REJECTIONS, json!(list).to_string().into(), None, over).await
    }

    /// A destroy can overtake the first deploy of its name, which must then be refused.
    pub async fn note_early_destroy(&self, key: &Key, sent_at: Time) -> Result<(), StoreError> {
        self.raise_time(&early_destroy_name(key), sent_at).await
    }

    pub async fn early_destroy(&self, key: &Key) -> Result<Option<Time>, StoreError> {
        Ok(self.read_or_default(&early_destroy_name(key)).await?.0)
    }

    /// Oldest first. There are several if sources, or one source's requests, share an id.
    pub async fn receipts(&self, id: &RequestId) -> Result<Vec<Receipt>, StoreError> {
        Ok(self.load_receipts(id).await?.0)
    }

    async fn load_receipts(
        &self,
        id: &RequestId,
    ) -> Result<(Vec<Receipt>, Option<Generation>), StoreError> {
        let name = receipt_name(id);
        let Some(object) = self.store.read(&name).await? else { return Ok((Vec::new(), None)) };
        let receipts =
            serde_json::from_slice(&object.bytes).map_err(|error| self.damaged(&name, &error))?;
        Ok((receipts, Some(object.generation)))
    }

    async fn load_named(&self, name: &str) -> Result<Option<Stored>, StoreError> {
        let Some(object) = self.store.read(name).await? else { return Ok(None) };
        let record = Record::open(&object.bytes).map_err(|error| match error {
            _ if let Some(pointer) = Pointer::read(&object.bytes) => self.moved(name, &pointer),
            OpenError::Newer(_) | OpenError::Unknown(_) => StoreError::Unreadable {
                place: self.store.address(name),
                reason: error.to_string(),
                remedy: "upgrade Keelway; the record was left as it is".to_owned(),
            },
            _ => self.damaged(name, &error),
        })?;
        // A write would go to the other deployment's name.
        if record_name(&record.key()) != name {
            return Err(self.damaged(name, &format!("it is the record of {}", record.key())));
        }
        Ok(Some(Stored { record, generation: object.generation }))
    }

    fn moved(&self, name: &str, Pointer { moved_to, moves, leaving, .. }: &Pointer) -> StoreError {
        let (tense, remedy) = match leaving {
            Some(_) => (
                "is being",
                format!("run `keelway move` again, with{}", shell_flag("to", moved_to)),
            ),
            None if moves.is_empty() => ("has", "leave out --state and KEELWAY_STATE".to_owned()),
            None => ("has", format!("use{}", shell_flag("state", moved_to))),
        };
        let reason = format!("the record {tense} moved to {moved_to}");
        StoreError::Unreadable { place: self.store.address(name), reason, remedy }
    }

    pub(super) fn damaged(&self, name: &str, error: &impl std::fmt::Display) -> StoreError {
        StoreError::Unreadable {
            place: self.store.address(name),
            reason: format!("it is damaged: {error}"),
            remedy: "restore an earlier version of it, or use `keelway recover` on a record; it was left as it is".to_owned(),
        }
    }
}

pub(super) fn record_name(key: &Key) -> String {
    format!("deployments/{key}.json")
}

fn early_destroy_name(key: &Key) -> String {
    format!("early-destroys/{key}.json")
}

/// Callers choose their ids, so an id is never used as a path.
pub(super) fn receipt_name(id: &RequestId) -> String {
    format!("requests/{}.json", digest(&id.0))
}
