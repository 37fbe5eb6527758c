//! Runs one of a plugin's commands, and leaves none of its processes behind.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, waitpgid};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};
use tonic::Status;
use wharf_manifest::redact::MASK;

use super::Limit;
use crate::MAX_OUTPUT_MIB;
use crate::wire::Variable;

/// How long a command has to tidy up, between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(5);
/// It travels in a header, where a byte may take three.
const MAX_STDERR_BYTES: usize = 2 << 10;
/// Shorter values, such as `true` or a port, would be found in any text.
const MIN_SECRET_BYTES: usize = 6;

/// What the command printed. A failure's message has a line of ours, and then the end of the command's stderr.
pub(super) async fn run(
    step: &str,
    words: &[String],
    folder: &Path,
    variables: &[Variable],
    limit: &Limit,
) -> Result<Vec<u8>, Status> {
    let Some((program, args)) = words.split_first() else { return Ok(Vec::new()) };
    let mut command = Command::new(program);
    command.args(args).current_dir(folder).env("PWD", folder).process_group(0);
    command.envs(variables.iter().map(|it| (&it.name, &it.value)));
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|error| {
        let cure = match error.kind() {
            io::ErrorKind::NotFound => "; install it in the sidecar's image",
            io::ErrorKind::PermissionDenied => "; a script from the repository needs preserveFileMode",
            _ => "",
        };
        Status::failed_precondition(format!("{step} cannot start {program}: {error}{cure}"))
    })?;
    let group = Group(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
    let outcome = tokio::select! {
        outcome = finish(step, &mut child, variables) => outcome,
        status = limit.reached(step) => Err(status),
    };
    group.end(child).await;
    outcome
}

async fn finish(step: &str, child: &mut Child, variables: &[Variable]) -> Result<Vec<u8>, Status> {
    let broken = |error: io::Error| Status::internal(format!("{step} cannot be read: {error}"));
    let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).ok_or_else(|| Status::internal("no pipes"))?;
    let output = async {
        let mut bytes = Vec::new();
        stdout.take(((MAX_OUTPUT_MIB as u64) << 20) + 1).read_to_end(&mut bytes).await.map_err(broken)?;
        if bytes.len() > MAX_OUTPUT_MIB << 20 {
            return Err(Status::resource_exhausted(format!(
                "{step} printed more than {MAX_OUTPUT_MIB} MiB; split the app"
            )));
        }
        Ok(bytes)
    };
    let (output, complaints) = tokio::try_join!(output, async { last_part(stderr).await.map_err(broken) })?;
    let status = child.wait().await.map_err(broken)?;
    if status.success() {
        return Ok(output);
    }
    let own = std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let given = variables.iter().map(|it| (it.name.clone(), it.value.clone()));
    let text = mask(&String::from_utf8_lossy(&complaints), own.chain(given));
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(MAX_STDERR_BYTES))..];
    Err(Status::aborted(format!("{step} ended with {}\n{}", status.to_string().replace(':', ""), end.trim())))
}

/// Keeps far more than is shown, so that a value is masked before it can be cut in two.
async fn last_part(mut pipe: impl AsyncRead + Unpin) -> io::Result<Vec<u8>> {
    const KEPT: usize = 256 << 10;
    let mut bytes = Vec::new();
    while (&mut pipe).take(KEPT as u64).read_to_end(&mut bytes).await? > 0 {
        bytes.drain(..bytes.len().saturating_sub(KEPT));
    }
    Ok(bytes)
}

/// A sidecar gets its credentials as variables, and a script that fails may print them.
fn mask(text: &str, variables: impl Iterator<Item = (String, String)>) -> String {
    let is_public = |name: &str| {
        ["HOME", "HOSTNAME", "PATH", "PWD", "SHELL", "TMPDIR", "USER"].contains(&name)
            || name.starts_with("KUBE_")
            || (name.starts_with("ARGOCD_APP_") && name != "ARGOCD_APP_PARAMETERS")
    };
    let values: Vec<_> = variables.filter(|(name, _)| !is_public(name)).map(|(_, value)| value).collect();
    let mut secrets: Vec<_> = values.iter().flat_map(|value| value.lines()).map(str::trim).collect();
    secrets.retain(|secret| secret.len() >= MIN_SECRET_BYTES);
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    secrets.into_iter().fold(text.to_owned(), |text, secret| text.replace(secret, MASK))
}

/// A command and all that it started.
struct Group(Option<Pid>);

impl Group {
    /// It fails only if all have ended.
    fn signal(&self, signal: Signal) {
        let _ = self.0.map(|leader| kill_process_group(leader, signal));
    }

    async fn end(mut self, mut leader: Child) {
        self.signal(Signal::TERM);
        let _ = tokio::time::timeout(GRACE, leader.wait()).await;
        self.signal(Signal::KILL);
        let _ = leader.wait().await;
        // As a container's first process we inherit the orphans, which would stay as zombies.
        if let Some(group) = self.0.take() {
            tokio::task::spawn_blocking(move || while waitpgid(group, WaitOptions::empty()).is_ok() {});
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_values_of_variables_are_masked() {
        let variables =
            [("TOKEN", "hunter2"), ("KEY", "hunter2-b\nline-two"), ("TLS", "true"), ("ARGOCD_APP_NAME", "bakery")];
        let text =
            mask("bakery: true hunter2 hunter2-b line-two", variables.into_iter().map(|(a, b)| (a.into(), b.into())));
        assert_eq!(text, format!("bakery: true {MASK} {MASK} {MASK}"));
    }
}
