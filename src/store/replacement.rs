//! Puts a recovered record in the place of one that is lost or damaged.

use super::pointer::Pointer;
use super::records::record_name;
use super::{Object, Records, StoreError};
use crate::ids::digest;
use crate::record::{Key, OpenError, Record};

/// Where a record should be, and no usable one is.
pub struct Vacancy(Option<Object>);

impl Records {
    /// Fails if the record is whole, has moved or is a newer build's.
    pub async fn vacancy(&self, key: &Key) -> Result<Vacancy, StoreError> {
        let name = record_name(key);
        let Some(object) = self.store().read(&name).await? else { return Ok(Vacancy(None)) };
        let is_damaged = match Record::open(&object.bytes) {
            _ if Pointer::read(&object.bytes).is_some() => false,
            Ok(record) => record.key() != *key,
            Err(error) => !matches!(error, OpenError::Newer(_) | OpenError::Unknown(_)),
        };
        if is_damaged {
            return Ok(Vacancy(Some(object)));
        }
        self.get(key).await?;
        Err(StoreError::Unusable {
            place: self.store().address(&name),
            reason: "it is a whole record, so there is nothing to recover".to_owned(),
            remedy: format!("see `keelway status {key}`"),
        })
    }

    /// Gives the address at which a damaged record is kept.
    pub async fn fill(
        &self,
        vacancy: Vacancy,
        record: &Record,
    ) -> Result<Option<String>, StoreError> {
        let mut kept = None;
        if let Some(Object { bytes, .. }) = &vacancy.0 {
            let name = format!("damaged/{}/{}.json", record.key(), digest(bytes));
            self.store().write_once(&name, bytes.clone()).await?;
            kept = Some(self.store().address(&name));
        }
        match self.save(record, vacancy.0.map(|object| object.generation)).await {
            // The reply to our own write was lost.
            Err(StoreError::Conflict)
                if self
                    .get(&record.key())
                    .await?
                    .is_some_and(|it| it.requests == record.requests) => {}
            saved => saved?,
        }
        Ok(kept)
    }

    /// Where the record has gone, if a move has taken it from here.
    pub async fn moved_to(&self, key: &Key) -> Result<Option<String>, StoreError> {
        let object = self.store().read(&record_name(key)).await?;
        let pointer = object.and_then(|object| Pointer::read(&object.bytes));
        if pointer.as_ref().is_some_and(|pointer| pointer.leaving.is_some()) {
            // Its error says how to finish the move, which would bring back a second record.
            self.get(key).await?;
        }
        Ok(pointer.map(|pointer| pointer.moved_to))
    }
}
