//! The projects that this machine has deployed to, so that a name needs no project beside it.
//! Each is an empty file. Nothing is lost with them.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use crate::spec::ProjectId;
use crate::spec::printable::shell_word;
use crate::store::StoreError;

pub struct KnownProjects(PathBuf);

impl KnownProjects {
    pub fn new(folder: PathBuf) -> Self {
        Self(folder)
    }

    pub async fn add(&self, project: &ProjectId) -> io::Result<()> {
        let file = self.0.join(&**project);
        if !tokio::fs::try_exists(&file).await? {
            tokio::fs::create_dir_all(&self.0).await?;
            tokio::fs::write(file, "").await?;
        }
        Ok(())
    }

    pub async fn all(&self) -> Result<BTreeSet<ProjectId>, StoreError> {
        let read = async {
            let (mut entries, mut projects) =
                (tokio::fs::read_dir(&self.0).await?, BTreeSet::new());
            while let Some(entry) = entries.next_entry().await? {
                projects.extend(entry.file_name().to_string_lossy().parse::<ProjectId>());
            }
            Ok::<_, io::Error>(projects)
        };
        match read.await {
            Err(error) if crate::store::folder::is_absent(&error) => Ok(BTreeSet::new()),
            projects => projects.map_err(|error| StoreError::Unusable {
                place: self.0.display().to_string(),
                reason: error.to_string(),
                remedy: "make it readable, or delete it: it only lists projects".to_owned(),
            }),
        }
    }

    pub fn how_to_forget(&self, project: &ProjectId) -> String {
        format!("rm {}", shell_word(&self.0.join(&**project).to_string_lossy()))
    }
}
