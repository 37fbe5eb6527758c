//! One call's copy of a repository, and what the plugin makes of it.

use std::fs;
use std::io::{self, Seek};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sha2::{Digest, Sha256};
use tokio::io::AsyncWriteExt;
use tonic::{Status, Streaming};
use wharf_manifest::yaml;

use super::{Limit, command};
use crate::archive::{self, inside};
use crate::config::{Config, Discovery, typed};
use crate::wire::{Claim, Header, Manifests, Parameter, Parameters, Part, Upload, Variable};

pub(super) struct Job {
    config: Arc<Config>,
    root: PathBuf,
    /// The app's, from `root`.
    folder: PathBuf,
    variables: Vec<Variable>,
    limit: Limit,
}

impl Job {
    /// Unpacks an upload into `root`, which is empty.
    pub async fn receive(
        config: Arc<Config>,
        root: PathBuf,
        upload: Streaming<Upload>,
        limit: Limit,
    ) -> Result<Self, Status> {
        let (header, mut file) = tokio::select! {
            received = spool(upload, &root) => received?,
            status = limit.reached("the upload") => return Err(status),
        };
        let (into, keep_modes) = (root.clone(), config.keep_modes);
        file.rewind().map_err(disk)?;
        let unpacked = blocking(move || archive::unpack(file, &into, keep_modes)).await?;
        unpacked.map_err(|error| Status::invalid_argument(format!("the archive cannot be used: {error}")))?;
        let folder = inside(Path::new(&header.folder)).filter(|folder| root.join(folder).is_dir());
        let folder = folder.ok_or_else(|| Status::invalid_argument("the app's folder is not in the archive"))?;
        let variables = header.variables.into_iter().filter(|it| !it.name.is_empty()).collect();
        Ok(Self { config, root, folder, variables, limit })
    }

    pub async fn claim(self) -> Result<Claim, Status> {
        let discovers = self.config.discovery.is_some();
        let claims = match &self.config.discovery {
            Some(Discovery::Command(words)) => !matches!(&self.run("discover", words).await?[..], b"" | b"\n"),
            _ => {
                let finds = move || match &self.config.discovery {
                    Some(Discovery::Files(pattern)) => pattern.finds(&self.root, &self.folder),
                    _ => Ok(false),
                };
                blocking(finds).await?.map_err(disk)?
            }
        };
        Ok(Claim { claims, discovers })
    }

    pub async fn generate(self) -> Result<Manifests, Status> {
        self.run("init", &self.config.init).await?;
        let output = self.run("generate", &self.config.generate).await?;
        let (objects, errors) = blocking(move || yaml::read_objects(&output)).await?;
        match errors.first() {
            Some(error) => Err(Status::aborted(format!("generate printed a bad manifest, at {error}"))),
            None => Ok(Manifests { documents: objects.iter().map(|found| found.object.json().to_string()).collect() }),
        }
    }

    /// The static ones come last, and so win.
    pub async fn parameters(self) -> Result<Parameters, Status> {
        let mut parameters: Vec<Parameter> = Vec::new();
        if !self.config.more_parameters.is_empty() {
            let output = self.run("parameters.dynamic", &self.config.more_parameters).await?;
            let read = serde_json::from_slice(&output).map_err(|error| error.to_string()).and_then(typed::<Option<_>>);
            let bad =
                |cause| Status::aborted(format!("parameters.dynamic printed no JSON list of parameters: {cause}"));
            parameters = read.map_err(bad)?.unwrap_or_default();
        }
        parameters.extend(self.config.parameters.iter().cloned());
        Ok(Parameters { parameters })
    }

    async fn run(&self, step: &str, words: &[String]) -> Result<Vec<u8>, Status> {
        command::run(step, words, &self.root.join(&self.folder), &self.variables, &self.limit).await
    }
}

/// Writes the archive to a file with no name, as it must be checked before it is unpacked.
async fn spool(mut upload: Streaming<Upload>, folder: &Path) -> Result<(Header, fs::File), Status> {
    let Some(Upload { part: Some(Part::Header(header)) }) = upload.message().await? else {
        return Err(Status::invalid_argument("the upload does not start with its metadata"));
    };
    let mut file = tokio::fs::File::from_std(tempfile::tempfile_in(folder).map_err(disk)?);
    let (mut hash, mut size) = (Sha256::new(), 0);
    while let Some(Upload { part }) = upload.message().await? {
        let Some(Part::Chunk(chunk)) = part else { return Err(Status::invalid_argument("the upload is out of order")) };
        size += chunk.bytes.len() as u64;
        if size > archive::MAX_MIB << 20 {
            return Err(Status::resource_exhausted(format!(
                "the archive is larger than the limit of {} MiB",
                archive::MAX_MIB
            )));
        }
        hash.update(&chunk.bytes);
        file.write_all(&chunk.bytes).await.map_err(disk)?;
    }
    file.flush().await.map_err(disk)?;
    if archive::hex(hash) != header.checksum {
        return Err(Status::data_loss("the archive does not match its checksum"));
    }
    Ok((header, file.into_std().await))
}

pub(super) fn disk(error: io::Error) -> Status {
    Status::internal(format!("the sidecar cannot use its work folder: {error}"))
}

pub(super) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Status> {
    tokio::task::spawn_blocking(work).await.map_err(|_| Status::internal("the sidecar was interrupted"))
}

/// Removes a folder if it is there, even if a command has made parts of it read-only.
pub(super) fn remove(folder: &Path) -> io::Result<()> {
    if fs::remove_dir_all(folder).is_ok() || folder.symlink_metadata().is_err() {
        return Ok(());
    }
    let mut ahead = vec![folder.to_owned()];
    while let Some(folder) = ahead.pop() {
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o700))?;
        let entries = fs::read_dir(folder)?.flatten();
        ahead.extend(entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path()));
    }
    fs::remove_dir_all(folder)
}
