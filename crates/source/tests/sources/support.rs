use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use tempfile::TempDir;
use wharf_source::{Address, Cache, Config, Error, Files, Job, Permits, Recipe, Rendered, Sources};

/// A repository and a cache, side by side in a temporary folder.
pub struct World {
    pub folder: TempDir,
    pub repo: PathBuf,
    pub cache: PathBuf,
    pub url: String,
    pub sources: Sources,
}

impl World {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (repo, cache) = (folder.path().join("repo"), folder.path().join("cache"));
        fs::create_dir(&repo).unwrap();
        let sources = Sources::new(Config { cache: cache.clone(), allow_local: true }).unwrap();
        let world = Self { url: repo.display().to_string(), folder, repo, cache, sources };
        world.git(&["init", "--quiet", "--initial-branch=main"]);
        world.commit(files);
        world
    }

    pub fn git(&self, args: &[&str]) -> String {
        let mut git = Command::new("git");
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE");
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]).args(args).current_dir(&self.repo);
        let output = git.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// Runs a program in the world's folder.
    pub fn run(&self, program: &str, args: &[&str]) -> String {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.folder.path());
        let output = command.args(args).current_dir(&self.folder).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Content of the form `-> target` makes a symlink.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        for (path, content) in files {
            let path = self.repo.join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            match content.strip_prefix("-> ") {
                Some(target) => std::os::unix::fs::symlink(target, path).unwrap(),
                None => fs::write(path, content).unwrap(),
            }
        }
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message=Change"]);
        self.head()
    }

    pub fn head(&self) -> String {
        self.git(&["rev-parse", "HEAD"])
    }

    /// Renders the head, and checks that the working copy gives the same.
    pub async fn render(&self, recipe: &Recipe) -> Result<Arc<Rendered>, Error> {
        let result = self.sources.render(&job(&self.url, &self.head(), recipe), Cache::Use).await;
        assert_eq!(
            result,
            self.sources.render(&Job::new(Files::Folder(self.repo.clone()), recipe.clone()), Cache::Use).await
        );
        result
    }

    pub async fn names(&self, recipe: &Recipe) -> Vec<String> {
        names(&self.render(recipe).await.unwrap())
    }

    pub async fn error(&self, recipe: &Recipe) -> String {
        self.render(recipe).await.unwrap_err().to_string()
    }
}

pub fn job(url: &str, revision: &str, recipe: &Recipe) -> Job {
    Job::new(Files::Pinned(Address::new(url).at(revision)), recipe.clone())
}

/// The job, in a project that permits one address.
pub fn only(url: &str, job: Job) -> Job {
    let permitted = url.to_owned();
    Job { keyring: job.keyring.within(Permits::new(url, move |url| url == permitted)), ..job }
}

pub fn names(rendered: &Rendered) -> Vec<String> {
    rendered.documents.iter().map(|document| document.object.name().to_owned()).collect()
}

pub fn at(path: &str) -> Recipe {
    Recipe { path: path.to_owned(), ..Recipe::default() }
}

pub fn config_map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n")
}

pub const LFS_POINTER: &str = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n";

/// Every file of this name under a folder. What is removed meanwhile is passed over.
pub fn find(folder: &Path, name: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .flat_map(|entry| if entry.file_name() == name { vec![entry.path()] } else { find(&entry.path(), name) })
        .collect()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in: {text}");
}
