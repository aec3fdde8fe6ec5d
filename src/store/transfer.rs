//! Moves a record to another store. After any step at most one of them can drive it, and running
//! the move again finishes it.
//!
//! 1. Copy it to `moved/` there, which shows that the store can be written.
//! 2. Replace it here with a pointer that holds it, and that notes what the other store had.
//! 3. Copy its revisions and the bundles.
//! 4. Store it there, only over what step 2 noted. So a repeat cannot bring back an old state.
//! 5. Leave only the pointer here.

use serde_json::json;

use super::pointer::{Leaving, Pointer};
use super::records::record_name;
use super::{Generation, Records, StoreError, copy_folder};
use crate::ids::digest;
use crate::record::{Key, Record, Uid};

pub struct Transfer<'a> {
    pub key: &'a Key,
    pub from: &'a Records,
    pub to: &'a Records,
}

impl Transfer<'_> {
    /// Steps 1 and 2. `record` is as the other store is to have it, and was read at `generation`.
    pub async fn begin(
        &self,
        mut record: Record,
        generation: Generation,
        id: String,
    ) -> Result<(), StoreError> {
        let there = self.to.store().read(&record_name(self.key)).await?;
        // Only this deployment's own pointer may be written over: its name is still taken.
        let is_its_way_back = |pointer: Pointer| {
            pointer.leaving.is_none()
                && pointer.moves.last().is_some_and(|it| record.moves.contains(it))
        };
        if there.as_ref().is_some_and(|it| !Pointer::read(&it.bytes).is_some_and(is_its_way_back)) {
            return Err(self.taken());
        }
        record.moves.push(id);
        record.place = self.to.place();
        let text = format!("{:#}", json!(record));
        let copy = format!("moved/{}/{}-{}.json", self.key, record.uid, digest(&text));
        self.to.store().write_once(&copy, text.clone().into()).await?;
        let leaving = Leaving { record: text, over: there.map(|object| object.generation.0) };
        let pointer = Pointer {
            moves: record.moves,
            leaving: Some(leaving),
            ..Pointer::to(&self.to.place())
        };
        match self.point(&pointer, generation).await {
            // The reply to our own write was lost.
            Err(StoreError::Conflict)
                if self.pointer().await?.is_some_and(|(it, _)| it.moves == pointer.moves) =>
            {
                Ok(())
            }
            written => written,
        }
    }

    /// The other steps. False if no move of it to that store has begun.
    pub async fn finish(&self) -> Result<bool, StoreError> {
        let found = self.pointer().await?.filter(|(it, _)| it.moved_to == self.to.place());
        let Some((mut pointer, generation)) = found else { return Ok(false) };
        let Some(Leaving { record, over }) = pointer.leaving.take() else { return Ok(true) };
        let name = record_name(self.key);
        let mut record =
            Record::open(record.as_bytes()).map_err(|it| self.from.damaged(&name, &it))?;
        for folder in [&format!("revisions/{}", self.key), "bundles"] {
            copy_folder(self.from.store(), self.to.store(), folder).await?;
        }
        match self.to.save(&record, over.map(Generation)).await {
            Err(StoreError::Conflict) if self.has_landed(&pointer, &record.uid).await? => {}
            // Step 4 can now never succeed, so it is safe to go on here.
            Err(StoreError::Conflict) => {
                record.place = self.from.place();
                self.from.save(&record, Some(generation)).await?;
                return Err(self.taken());
            }
            saved => saved?,
        }
        match self.point(&pointer, generation).await {
            Ok(()) | Err(StoreError::Conflict) => Ok(true),
            Err(error) => Err(error),
        }
    }

    /// It may have been changed there since, have been recovered there, or even have moved on.
    async fn has_landed(&self, pointer: &Pointer, uid: &Uid) -> Result<bool, StoreError> {
        let there = self.to.store().read(&record_name(self.key)).await?;
        let moves = match there.and_then(|object| Pointer::read(&object.bytes)) {
            Some(onward) => onward.moves,
            None => {
                return Ok(self.to.get(self.key).await?.is_some_and(|record| record.uid == *uid));
            }
        };
        Ok(pointer.moves.last().is_some_and(|id| moves.contains(id)))
    }

    async fn pointer(&self) -> Result<Option<(Pointer, Generation)>, StoreError> {
        let object = self.from.store().read(&record_name(self.key)).await?;
        Ok(object.and_then(|object| Some((Pointer::read(&object.bytes)?, object.generation))))
    }

    async fn point(&self, pointer: &Pointer, over: Generation) -> Result<(), StoreError> {
        self.from.store().write(&record_name(self.key), pointer.bytes(), None, Some(over)).await
    }

    fn taken(&self) -> StoreError {
        StoreError::Unusable {
            place: self.to.place(),
            reason: format!("it has a record of {} already, so nothing was moved", self.key),
            remedy: format!(
                "name another store. If that deployment is destroyed and keeps nothing, delete {} \
                 and revisions/{}/ there first",
                record_name(self.key),
                self.key
            ),
        }
    }
}
