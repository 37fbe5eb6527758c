//! Follows kustomizations to all that a build will read.
//!
//! A file that is missed here is absent from the copy, which fails the build; it cannot change the result.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;
use wharf_manifest::yaml;

use super::copy::Content;
use super::fields::{BASE_FIELDS, FILE_FIELDS, PLUGIN_FIELDS, PLUGIN_FILE_FIELDS, text, texts, values};
use super::remote::{Fetched, Found, Wanted, is_http, is_remote};
use super::{Dialect, FILE_NAMES, Inputs, Named, edit};
use crate::render::{fail_on, read_settings};
use crate::tree::{Entry, Tree, file_name, join, relative_to};
use crate::{Address, Error, Kustomize, Problem, display_url};

/// Holds what was fetched: bases at the copy's root, and files beside the kustomization that names them.
const REMOTE: &str = ".wharf-remote";

impl Inputs {
    pub(super) fn find(tree: Arc<Tree>, start: &str, dialect: &Dialect, fetched: &Fetched) -> Result<Self, Error> {
        let first = Place { tree, mount: String::new(), folder: start.to_owned() };
        let mut walk = Walk { inputs: Self::default(), ahead: Vec::new(), problems: Vec::new(), dialect, fetched };
        let (mut seen, mut options) = (HashSet::new(), None);
        match dialect {
            Dialect::App { options: given, .. } => {
                let missing =
                    || Problem::new(start, "there is no kustomization.yaml here; add one, or correct the path");
                walk.inputs.file = kustomizations(&first.tree, start).next().ok_or_else(missing)?;
                walk.ahead.push((first, None));
                options = Some(&**given);
            }
            Dialect::Flux { file, kustomization, .. } => {
                let mut kustomization = kustomization.clone();
                walk.follow(&first, file, &mut kustomization, None)?;
                (walk.inputs.file, walk.inputs.kustomization) = (file.clone(), kustomization);
            }
        }
        while let Some((place, user)) = walk.ahead.pop() {
            if seen.insert((place.in_copy(&place.folder), user.as_ref().map(|user| user.in_copy(&user.folder)))) {
                for file in kustomizations(&place.tree, &place.folder) {
                    let visited = walk.visit(&place, &file, user.as_ref(), options.take());
                    walk.problems.extend(visited.err());
                }
            }
        }
        let Walk { mut inputs, problems, .. } = walk;
        if !inputs.kustomization.is_null() {
            inputs.contents.insert(inputs.file.clone(), written(&inputs.kustomization));
        }
        fail_on(problems).map(|()| inputs)
    }

    /// Whether a path of the copy holds what came from another repository or a server.
    pub fn is_fetched(path: &str) -> bool {
        path.split('/').any(|name| name == REMOTE)
    }
}

fn written(kustomization: &Value) -> Content {
    Content::Bytes(format!("{kustomization:#}\n").into_bytes().into())
}

fn kustomizations(tree: &Tree, folder: &str) -> impl Iterator<Item = String> {
    FILE_NAMES.into_iter().map(move |name| join(folder, name)).filter(|file| tree.entry(file).is_some())
}

/// A real folder of a repository, whose root lies at `mount` in the copy.
#[derive(Clone)]
struct Place {
    tree: Arc<Tree>,
    mount: String,
    folder: String,
}

impl Place {
    fn in_copy(&self, path: &str) -> String {
        join(&self.mount, path).trim_end_matches('/').to_owned()
    }
}

struct Walk<'a> {
    inputs: Inputs,
    /// Each folder and, if its objects configure plugins, the kustomization that uses those.
    ahead: Vec<(Place, Option<Place>)>,
    problems: Vec<Problem>,
    dialect: &'a Dialect,
    fetched: &'a Fetched,
}

impl Walk<'_> {
    fn visit(
        &mut self,
        at: &Place,
        file: &str,
        user: Option<&Place>,
        edits: Option<&Kustomize>,
    ) -> Result<(), Problem> {
        let original = read_settings(&at.tree, file)?;
        let (mut kustomization, shown) = (original.clone(), at.in_copy(file));
        if let Some(options) = edits {
            edit::extend(&mut kustomization, options, &at.tree, &at.folder)?;
        }
        self.follow(at, &shown, &mut kustomization, user)?;
        let content = match kustomization == original {
            true => Content::File(Arc::clone(&at.tree), file.to_owned()),
            false => written(&kustomization),
        };
        self.inputs.contents.insert(shown, content);
        Ok(())
    }

    /// Adds all that a kustomization names, and points it to what has been fetched.
    fn follow(
        &mut self,
        at: &Place,
        file: &str,
        kustomization: &mut Value,
        user: Option<&Place>,
    ) -> Result<(), Problem> {
        for (fields, user) in [(BASE_FIELDS, user), (PLUGIN_FIELDS, Some(at))] {
            for field in fields {
                for reference in texts(kustomization, field) {
                    let followed = self.base(at, file, reference, user);
                    self.problems.extend(followed.err());
                }
            }
        }
        self.files(at, file, kustomization, &FILE_FIELDS);
        let home = text(kustomization, "helmGlobals.chartHome");
        values(kustomization, "helmCharts").into_iter().try_for_each(|chart| self.chart(at, file, &home, chart))
    }

    fn base(&mut self, at: &Place, file: &str, reference: &mut String, user: Option<&Place>) -> Result<(), Problem> {
        if let Some(user) = user.filter(|_| reference.contains(['\n', '{'])) {
            return self.plugins(user, file, reference.as_bytes());
        }
        let shown = display_url(reference.lines().next().unwrap_or_default());
        let leaves = || leaves(file, &shown);
        let is_file_url = reference.to_ascii_lowercase().trim_start_matches("git::").starts_with("file:");
        let path = relative_to(&at.folder, reference).filter(|_| !is_file_url).ok_or_else(leaves)?;
        match (self.reach(at, &path)?, user) {
            (Some((folder, Entry::Folder)), _) => self.ahead.push((Place { folder, ..at.clone() }, user.cloned())),
            (Some((real, _)), Some(user)) => self.plugins(user, &at.in_copy(&real), &at.tree.read(&real)?)?,
            (None, _) if is_remote(reference) => match self.fetched(Wanted::Base(reference.clone()), file) {
                Some((number, Found::File(bytes))) => *reference = self.keep(at, number, reference, bytes),
                Some((number, Found::Folder(tree, path))) => {
                    let root = Place { tree, mount: format!("{REMOTE}/{number}"), folder: String::new() };
                    let Some((folder, Entry::Folder)) =
                        self.reach(&root, &relative_to("", &path).ok_or_else(leaves)?)?
                    else {
                        return Err(Problem::new(file, format!("the repository of {shown:?} has no such folder")));
                    };
                    *reference = way(&at.in_copy(&at.folder), &root.in_copy(&folder));
                    self.ahead.push((Place { folder, ..root }, user.cloned()));
                }
                None => {}
            },
            (None, _) => {
                let path = display_url(at.in_copy(&path).lines().next().unwrap_or_default());
                return Err(Problem::new(&path, format!("no such file or folder, though {file} or the app names it")));
            }
            (Some((real, _)), None) => self.inputs.manifests.push(at.in_copy(&real)),
        }
        Ok(())
    }

    /// Their paths start at the kustomization that uses them, wherever they are written.
    fn plugins(&mut self, user: &Place, file: &str, bytes: &[u8]) -> Result<(), Problem> {
        for found in yaml::read_objects(bytes).0 {
            let is_chart = found.object.kind() == "HelmChartInflationGenerator";
            let mut settings = found.object.into_json();
            self.files(user, file, &mut settings, &PLUGIN_FILE_FIELDS);
            if is_chart {
                self.chart(user, file, &text(&mut settings, "chartHome"), &mut settings)?;
            }
        }
        Ok(())
    }

    fn files(&mut self, at: &Place, file: &str, settings: &mut Value, fields: &[&'static str]) {
        for field in fields {
            for written in texts(settings, field) {
                // A generator's file may be given a key, as in `key=file`.
                let key = written.find('=').filter(|_| field.ends_with("files") && !is_http(written));
                let (key, reference) = written.split_at(key.map_or(0, |end| end + 1));
                if !is_http(reference) {
                    let name = key.strip_suffix('=').unwrap_or(reference).to_owned();
                    match relative_to(&at.folder, reference).map(|path| self.reach(at, &path)) {
                        Some(Ok(Some((real, _)))) => {
                            self.inputs.named.push(Named { field, name, path: at.in_copy(&real) })
                        }
                        Some(Err(problem)) => self.problems.push(problem),
                        // Kustomize has no rule of its own against it then. What has several lines is a patch.
                        None if matches!(self.dialect, Dialect::Flux { .. }) && !reference.contains('\n') => {
                            self.problems.push(leaves(file, reference));
                        }
                        Some(Ok(None)) | None => {}
                    }
                } else if let Some((number, Found::File(bytes))) = self.fetched(Wanted::File(reference.into()), file) {
                    *written = format!("{key}{}", self.keep(at, number, reference, bytes));
                }
            }
        }
    }

    /// Puts a chart where kustomize looks before it would pull one.
    fn chart(&mut self, at: &Place, file: &str, home: &str, chart: &mut Value) -> Result<(), Problem> {
        let [name, url, version] = ["name", "repo", "version"].map(|field| text(chart, field));
        let refuse = |cure| Err(Problem::new(file, format!("this inflates a chart; {cure}")));
        match self.dialect {
            Dialect::App { with_charts: true, .. } => {}
            Dialect::App { .. } => return refuse("add --enable-helm to kustomize.buildOptions in argocd-cm"),
            Dialect::Flux { .. } => return refuse("a Kustomization cannot, here or in Flux, so use a HelmRelease"),
        }
        if name.is_empty() {
            return Ok(());
        }
        let home = if home.is_empty() { "charts" } else { home };
        let versioned = if url.is_empty() || version.is_empty() { String::new() } else { format!("{name}-{version}") };
        let leaves = || Problem::new(file, format!("the chart {name} lies out of the repository; correct chartHome"));
        let path = relative_to(&at.folder, &format!("{home}/{versioned}/{name}")).ok_or_else(leaves)?;
        if let Some((real, Entry::Folder)) = self.reach(at, &path)? {
            self.inputs.contents.insert(at.in_copy(&real), Content::Chart(Arc::clone(&at.tree), real));
        } else if !url.is_empty()
            && let Some((_, Found::Folder(tree, root))) = self.fetched(
                Wanted::Chart {
                    address: Address { url: url.trim_start_matches("oci://").to_owned(), chart: name },
                    version,
                },
                file,
            )
        {
            self.inputs.contents.insert(at.in_copy(&path), Content::Chart(tree, root));
        }
        Ok(())
    }

    /// Adds what a path leads to, and the links on the way: kustomize judges a file by where it really lies.
    fn reach(&mut self, at: &Place, path: &str) -> Result<Option<(String, Entry)>, Problem> {
        let Some((real, entry)) = at.tree.resolve(path)? else { return Ok(None) };
        if entry == Entry::File {
            at.tree.refuse_lfs(&real)?;
        }
        let mut folder = String::new();
        for name in path.split('/').filter(|name| !name.is_empty()) {
            let next = join(&folder, name);
            folder = at.tree.follow(&next)?.0;
            if folder != next {
                self.inputs.contents.entry(at.in_copy(&next)).or_insert(Content::Link(at.in_copy(&folder)));
            }
        }
        let content =
            if entry == Entry::Folder { Content::Folder } else { Content::File(Arc::clone(&at.tree), real.clone()) };
        self.inputs.contents.entry(at.in_copy(&real)).or_insert(content);
        Ok(Some((real, entry)))
    }

    fn fetched(&mut self, wanted: Wanted, file: &str) -> Option<(usize, Found)> {
        if let Dialect::Flux { is_closed: true, .. } = self.dialect {
            let message = "this names a remote base or file, and those are forbidden here; copy it into the source";
            self.problems.push(Problem::new(file, message));
            return None;
        }
        let found = self.fetched.iter().enumerate().find(|(_, (known, _))| **known == wanted);
        if found.is_none() {
            self.inputs.lacking.insert(wanted, file.to_owned());
        }
        found.map(|(number, (_, found))| (number, found.clone()))
    }

    /// A download keeps its name, which a generator takes for its key.
    fn keep(&mut self, at: &Place, number: usize, url: &str, bytes: Arc<[u8]>) -> String {
        let name =
            Some(file_name(url.split('?').next().unwrap_or_default())).filter(|it| !matches!(*it, "" | "." | ".."));
        let path = format!("{REMOTE}/file-{number}/{}", name.unwrap_or("file"));
        self.inputs.contents.insert(at.in_copy(&join(&at.folder, &path)), Content::Bytes(bytes));
        path
    }
}

fn leaves(file: &str, reference: &str) -> Problem {
    Problem::new(file, format!("{reference:?} leads out of the repository; use a relative path inside it"))
}

/// The relative path from a folder to another path, both from the root.
pub(super) fn way(from: &str, to: &str) -> String {
    let [from, to] = [from, to].map(|path| path.split('/').filter(|part| !part.is_empty()).collect::<Vec<_>>());
    let shared = from.iter().zip(&to).take_while(|(one, other)| one == other).count();
    from[shared..].iter().map(|_| "..").chain(to[shared..].iter().copied()).collect::<Vec<_>>().join("/")
}
