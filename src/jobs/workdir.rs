//! Ships a local folder to a job's pods, through a bucket that they mount.

use std::convert::Infallible;
use std::io;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use google_cloud_storage::streaming_source::{Seek, SizeHint, StreamingSource};
use indicatif::ProgressBar;

use super::error::{JobError, refused};
use crate::cloud::{Fault, FaultClass, Google, OrAbsent, bucket_path};
use crate::ids::sha256;
use crate::stages::parts::mounts::Source;
use crate::stages::profiles::Profile;

const MOST_MIB: u64 = 100;
const MOST_FILES: usize = 50_000;
const CHUNK: usize = 256 << 10;

pub struct Archive {
    bytes: Bytes,
    pub files: usize,
    pub bucket: String,
    /// Named by its content, so a restart gets what the job began with.
    object: String,
    /// As a pod sees it.
    pub path: String,
}

/// What no .gitignore matches. Links are not followed.
fn entries(folder: &Path) -> Result<Vec<PathBuf>, JobError> {
    // Outside a repository, a .gitignore further up is about something else.
    let is_in_repository = folder.ancestors().any(|above| above.join(".git").exists());
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.hidden(false).ignore(false).parents(is_in_repository).require_git(is_in_repository);
    walk.filter_entry(|entry| entry.file_name() != ".git").sort_by_file_name(Ord::cmp);
    let (mut found, mut total, mut largest) = (Vec::new(), 0, (0, PathBuf::new()));
    for entry in walk.build().skip(1) {
        let entry = entry.map_err(|error| unreadable(folder, error))?;
        let metadata = entry.metadata().map_err(|error| unreadable(folder, error))?;
        if !(metadata.is_file() || metadata.is_dir() || metadata.is_symlink()) {
            continue;
        }
        let path = entry.path().strip_prefix(folder).unwrap_or(entry.path()).to_owned();
        let size = if metadata.is_file() { metadata.len() } else { 0 };
        (total, largest) = (total + size, largest.max((size, path.clone())));
        if total > MOST_MIB << 20 || found.len() == MOST_FILES {
            let worst = if found.len() == MOST_FILES { path } else { largest.1 };
            return Err(refused(
                format!(
                    "{} has more than {MOST_MIB} MiB or {MOST_FILES} files, such as {}",
                    folder.display(),
                    worst.display()
                ),
                "name data and environments in .gitignore. Data belongs in a bucket, and packages in the image",
            ));
        }
        found.push(path);
    }
    Ok(found)
}

fn unreadable(folder: &Path, error: impl std::fmt::Display) -> JobError {
    refused(
        format!("cannot ship {}: {error}", folder.display()),
        "give --workdir a folder that you can read",
    )
}

/// Without times or owners, so that the same files give the same bytes.
fn pack(folder: &Path, entries: &[PathBuf]) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    archive.mode(tar::HeaderMode::Deterministic);
    archive.follow_symlinks(false);
    archive.sparse(false);
    for path in entries {
        let added = archive.append_path_with_name(folder.join(path), path);
        added.map_err(|error| io::Error::other(format!("{}: {error}", path.display())))?;
    }
    archive.into_inner()?.finish()
}

impl Archive {
    pub fn of(folder: &Path, profile: &Profile) -> Result<Self, JobError> {
        let is_it = |source: &Source| matches!(source, Source::Bucket(name) if Some(name) == profile.workdir_bucket.as_ref());
        let mount = profile.mounts.iter().find(|mount| is_it(&mount.source));
        let (mount, bucket) = mount.zip(profile.workdir_bucket.clone()).ok_or_else(|| {
            let teams = profile
                .tenant
                .team
                .as_ref()
                .map(|team| format!(", teams: [{team}]"))
                .unwrap_or_default();
            refused(
                format!(
                    "--workdir needs a bucket that Keelway made for {} and no other team",
                    profile.tenant
                ),
                format!("have `{{name: BUCKET{teams}}}` added to the spec's `storage.buckets`, or give the --team that has one"),
            )
        })?;
        let folder = &folder.canonicalize().map_err(|error| unreadable(folder, error))?;
        let entries = entries(folder)?;
        let files = entries.iter().filter(|path| !folder.join(path).is_dir()).count();
        if files == 0 {
            let cause = format!(
                "{} is not a folder, or has only files that .gitignore matches",
                folder.display()
            );
            return Err(refused(cause, "give --workdir the folder that has your code"));
        }
        let bytes = Bytes::from(pack(folder, &entries).map_err(|error| unreadable(folder, error))?);
        let object = format!(".keelway/workdirs/{}.tar.gz", hex::encode(sha256(&bytes)));
        Ok(Self { bytes, files, bucket, path: format!("{}/{object}", mount.path), object })
    }

    /// Nothing is sent if it is there already.
    pub async fn upload(&self, google: &Google, progress: &ProgressBar) -> Result<(), Fault> {
        let bucket = bucket_path(&self.bucket);
        let get = google.buckets().await?.get_object().set_bucket(&bucket).set_object(&self.object);
        if get.send().await.or_absent()?.is_some() {
            return Ok(());
        }
        progress.set_length(self.bytes.len() as u64);
        let source = Chunks { bytes: self.bytes.clone(), sent: 0, progress: progress.clone() };
        let write = google.objects().await?.write_object(bucket, &self.object, source);
        let write = write.set_if_generation_match(0).with_resumable_upload_threshold(usize::MAX);
        match Box::pin(write.send_unbuffered()).await.map_err(Fault::from) {
            Err(fault) if fault.class != FaultClass::Conflict => Err(fault),
            _ => Ok(()),
        }
    }
}

struct Chunks {
    bytes: Bytes,
    sent: usize,
    progress: ProgressBar,
}

impl StreamingSource for Chunks {
    type Error = Infallible;

    async fn next(&mut self) -> Option<Result<Bytes, Infallible>> {
        self.progress.set_position(self.sent as u64);
        let chunk = self.bytes.slice(self.sent..self.bytes.len().min(self.sent + CHUNK));
        self.sent += chunk.len();
        (!chunk.is_empty()).then_some(Ok(chunk))
    }

    async fn size_hint(&self) -> Result<SizeHint, Infallible> {
        Ok(SizeHint::with_exact(self.bytes.len() as u64))
    }
}

impl Seek for Chunks {
    type Error = Infallible;

    async fn seek(&mut self, offset: u64) -> Result<(), Infallible> {
        self.sent = self.bytes.len().min(offset as usize);
        Ok(())
    }
}
