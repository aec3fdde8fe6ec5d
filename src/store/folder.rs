//! A store in a local folder, safe for several processes at once.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use bytes::Bytes;

use super::{Generation, Listed, Object, Store, StoreError};
use crate::clock::Time;
use crate::ids::sha256;

pub struct Folder(PathBuf);

impl Folder {
    pub fn new(root: PathBuf) -> Self {
        Self(root)
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let root = self.0.clone();
        let result = tokio::task::spawn_blocking(move || work(&root)).await;
        result.unwrap_or_else(|error| Err(error.into())).map_err(|error| StoreError::Unusable {
            place: self.place(),
            reason: error.to_string(),
            remedy: remedy(&error).to_owned(),
        })
    }
}

/// Never another folder: a deployment that is started there knows nothing of what this one made.
fn remedy(error: &io::Error) -> &'static str {
    use io::ErrorKind::*;
    match error.kind() {
        StorageFull | QuotaExceeded => {
            "free some space on that disk, but delete nothing in this folder; then run the command again"
        }
        FileTooLarge => "raise the limit on a file's size (ulimit -f), then run the command again",
        ReadOnlyFilesystem => "mount that disk for writing, then run the command again",
        PermissionDenied => {
            "get the right to read and write this folder and all in it, then run the command again"
        }
        _ => {
            "check that this is the right folder and that it can be written, then run the command again"
        }
    }
}

pub(super) fn is_absent(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::NotFound
}

#[async_trait]
impl Store for Folder {
    fn place(&self) -> String {
        self.0.display().to_string()
    }

    async fn read(&self, name: &str) -> Result<Option<Object>, StoreError> {
        let name = name.to_owned();
        self.run(move |root| read(&root.join(name))).await
    }

    async fn write(
        &self,
        name: &str,
        bytes: Bytes,
        _summary: Option<String>,
        expected: Option<Generation>,
    ) -> Result<(), StoreError> {
        let name = name.to_owned();
        let swapped = self.run(move |root| swap(root, &name, &bytes, expected)).await?;
        if swapped { Ok(()) } else { Err(StoreError::Conflict) }
    }

    async fn list(&self, folder: &str) -> Result<Vec<Listed>, StoreError> {
        let folder = folder.to_owned();
        let mut names = self.run(move |root| names_under(root, &folder)).await?;
        names.sort();
        Ok(names.into_iter().map(|name| Listed { name, summary: None, generation: None }).collect())
    }

    async fn written_before(
        &self,
        folder: &str,
        time: Time,
    ) -> Result<Vec<(String, Generation)>, StoreError> {
        let folder = folder.to_owned();
        self.run(move |root| {
            let mut old = Vec::new();
            for name in names_under(root, &folder)? {
                // Read first, so that a write in between shows in the time or in the generation.
                let Some(object) = read(&root.join(&name))? else { continue };
                if Time::from(fs::metadata(root.join(&name))?.modified()?) < time {
                    old.push((name, object.generation));
                }
            }
            Ok(old)
        })
        .await
    }

    async fn delete(&self, name: &str, expected: Generation) -> Result<(), StoreError> {
        let name = name.to_owned();
        self.run(move |root| {
            let (_lock, path) = (lock(root)?, root.join(name));
            match read(&path)?.is_some_and(|object| object.generation == expected) {
                true => fs::remove_file(path),
                false => Ok(()),
            }
        })
        .await
    }
}

fn read(path: &Path) -> io::Result<Option<Object>> {
    match fs::read(path) {
        Ok(bytes) => {
            let [a, b, c, d, e, f, g, h, ..] = sha256(&bytes);
            let generation = Generation(i64::from_le_bytes([a, b, c, d, e, f, g, h]));
            Ok(Some(Object { bytes: bytes.into(), generation }))
        }
        Err(error) if is_absent(&error) => Ok(None),
        Err(error) => Err(error),
    }
}

fn lock(root: &Path) -> io::Result<File> {
    let file = File::create(root.join("lock"))?;
    file.lock().map(|()| file)
}

fn swap(root: &Path, name: &str, bytes: &[u8], expected: Option<Generation>) -> io::Result<bool> {
    let path = root.join(name);
    let folder = path.parent().unwrap_or(root);
    fs::create_dir_all(folder)?;
    let _lock = lock(root)?;
    if read(&path)?.map(|object| object.generation) != expected {
        return Ok(false);
    }
    // Renamed into place, so that a crash leaves the old record or the new one, never half.
    let mut file = tempfile::NamedTempFile::new_in(root)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(true)
}

fn names_under(root: &Path, folder: &str) -> io::Result<Vec<String>> {
    let entries = match fs::read_dir(root.join(folder)) {
        Err(error) if is_absent(&error) => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut names = Vec::new();
    for entry in entries {
        let entry = entry?;
        let name = format!("{folder}/{}", entry.file_name().to_string_lossy());
        if entry.file_type()?.is_dir() {
            names.extend(names_under(root, &name)?);
        } else {
            names.push(name);
        }
    }
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_write_over_a_stale_generation_is_refused_and_changes_nothing() {
        let dir = tempfile::tempdir().unwrap();
        let store = Folder::new(dir.path().to_owned());
        store.write("a/b.json", "one".into(), None, None).await.unwrap();
        let first = store.read("a/b.json").await.unwrap().unwrap().generation;
        store.write("a/b.json", "two".into(), None, Some(first)).await.unwrap();

        for stale in [None, Some(first)] {
            let result = store.write("a/b.json", "three".into(), None, stale).await;
            assert!(matches!(result, Err(StoreError::Conflict)));
        }
        assert_eq!(store.read("a/b.json").await.unwrap().unwrap().bytes, "two");
    }
}
