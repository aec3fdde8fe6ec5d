//! A deployment's revisions: those that its record holds, and the archived ones.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};

use super::{READS_AT_ONCE, Records, StoreError};
use crate::record::{Key, Record, Revision};

impl Records {
    /// The `latest` so many, oldest first. Those that ended under format 1, or were lost with a
    /// record, are missing.
    pub async fn history(
        &self,
        record: &Record,
        latest: usize,
    ) -> Result<Vec<Revision>, StoreError> {
        let mut all =
            BTreeMap::from_iter(record.revisions.held().map(|it| (it.number, it.clone())));
        let (key, mut numbers) = (record.key(), self.archived(&record.key()).await?);
        let wanted = record.latest_revision().saturating_sub(latest as u64) + 1..;
        all.retain(|number, _| wanted.contains(number));
        numbers.retain(|number| {
            wanted.contains(number)
                && !all.contains_key(number)
                && *number < record.latest_revision()
        });
        let reads = numbers.into_iter().map(|number| self.read_revision(&key, number));
        let archived: Vec<_> = stream::iter(reads).buffered(READS_AT_ONCE).try_collect().await?;
        all.extend(archived.into_iter().flatten().map(|revision| (revision.number, revision)));
        Ok(all.into_values().collect())
    }

    pub async fn revision(
        &self,
        record: &Record,
        number: u64,
    ) -> Result<Option<Revision>, StoreError> {
        match record.revisions.held().find(|revision| revision.number == number) {
            Some(held) => Ok(Some(held.clone())),
            None => self.read_revision(&record.key(), number).await,
        }
    }

    /// Their numbers.
    pub async fn archived(&self, key: &Key) -> Result<Vec<u64>, StoreError> {
        let number = |name: &str| name.rsplit_once('/')?.1.strip_suffix(".json")?.parse().ok();
        let listed = self.store().list(&format!("revisions/{key}")).await?;
        Ok(listed.iter().filter_map(|object| number(&object.name)).collect())
    }

    async fn read_revision(&self, key: &Key, number: u64) -> Result<Option<Revision>, StoreError> {
        let name = format!("revisions/{key}/{number}.json");
        let Some(object) = self.store().read(&name).await? else { return Ok(None) };
        serde_json::from_slice(&object.bytes).map_err(|error| StoreError::Unreadable {
            place: self.store().address(&name),
            reason: format!("it is damaged, or a newer build wrote it: {error}"),
            remedy: "upgrade Keelway, or restore or delete that one object".to_owned(),
        })
    }
}
