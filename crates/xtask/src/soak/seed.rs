//! One seed: a storm, then a calm in which the controller gets no help, then the verdict.

use std::collections::BTreeSet;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;
use serde_json::{Value, json};
use wharf_testbed::objects::{merged, object, text};
use wharf_testbed::{App, AuditMark, Client, Content, ControlPlane, GitServer, Repo, Request, within};

use super::mishaps::{DECK, Mishap, Scene, widgets};
use super::oracle::Oracle;
use super::replica::Replica;
use super::sight::{self, Sight};
use super::story::{Change, Story};
use super::strangers::Strangers;
use super::{Tally, add};

const REPLICAS: usize = 3;
const STEPS_PER_MISHAP: usize = 3;
/// How long nothing may get better. It is more than the longest back-off that a storm can build up.
const PATIENCE: Duration = Duration::from_secs(200);

pub struct Outcome {
    pub injected: Tally,
    pub summary: String,
    pub findings: Vec<String>,
    pub history: Vec<String>,
}

/// A mishap that has not been ended.
struct Lasting {
    mishap: Mishap,
    replica: usize,
    last_step: usize,
    began: Instant,
}

pub struct Seed<'a> {
    plane: &'a ControlPlane,
    client: &'a Client,
    home: String,
    replicas: Vec<Replica>,
    repo: Repo,
    story: Story,
    strangers: Strangers,
    dice: Rng,
    /// The SHA of each commit.
    commits: Vec<String>,
    files: BTreeSet<String>,
    lasting: Vec<Lasting>,
    injected: Tally,
    history: Vec<String>,
    mark: AuditMark,
    began: Instant,
}

impl<'a> Seed<'a> {
    pub fn set(plane: &'a ControlPlane, wharf: &Path, number: u64, fills_disk: bool) -> Result<Self> {
        let (client, mut dice) = (plane.client(), Rng::with_seed(number));
        let (story, home) = (Story::new(&format!("soak-{number}"), dice.fork()), format!("soak-{number}-home"));
        client.ensure_namespace(&story.namespace)?;
        client.define(&[widgets(&story.group)])?;
        let replicas = (0..REPLICAS).map(|_| Replica::start(plane, wharf, &home, fills_disk)).collect::<Result<_>>()?;
        let (repo, mark, began) = (GitServer::start()?.repo("soak")?, plane.audit_mark()?, Instant::now());
        let (strangers, commits, files, lasting, injected, history) = Default::default();
        Ok(Self {
            plane,
            client,
            home,
            replicas,
            repo,
            story,
            strangers,
            dice,
            commits,
            files,
            lasting,
            injected,
            history,
            mark,
            began,
        })
    }

    /// The storm lasts until every mishap has happened, and at least `quota` faults.
    pub fn soak(mut self, quota: usize) -> Result<Outcome> {
        self.commit()?;
        self.story.apps().iter().try_for_each(|name| self.create_app(name))?;
        // So that there is something to lose.
        self.await_apps(PATIENCE)?;
        for replica in &self.replicas {
            replica.trouble(self.dice.fork());
        }
        let mut deck = DECK;
        self.dice.shuffle(&mut deck);
        let mut step = 0;
        while step <= DECK.len() * STEPS_PER_MISHAP || self.injected().values().sum::<usize>() < quota {
            step += 1;
            // Some steps find a sync under way, and others a cluster at rest.
            let (pause, patience) = (self.dice.u64(..600), self.dice.u64(..4) * 1000);
            sleep(Duration::from_millis(pause));
            self.await_apps(Duration::from_millis(patience))?;
            self.end_mishaps(step)?;
            if step % STEPS_PER_MISHAP == 0 {
                self.befall(deck[step / STEPS_PER_MISHAP % DECK.len()], step)?;
            }
            if self.dice.u8(..3) > 0 {
                self.change()?;
            }
            if self.dice.bool() {
                self.admit_stranger()?;
            }
        }
        self.end_mishaps(usize::MAX)?;
        self.replicas.iter().try_for_each(|replica| replica.proxy.calm())?;
        self.note("all faults are off");
        self.judge()
    }

    fn change(&mut self) -> Result<()> {
        let (change, said) = self.story.next();
        match change {
            Change::Commit => self.commit()?,
            Change::Move(app) => {
                // With all replicas away, it would get no status.
                if self.lasting.iter().filter(|it| it.mishap.absence().is_some()).count() == REPLICAS {
                    self.end_mishaps(usize::MAX)?;
                }
                // Only an app that the controller has heard of can be asked before a prune.
                let app = self.address(&app);
                within(PATIENCE, "the app has a status", || Ok(self.client.live(&app)?["status"].is_object()))?;
                self.commit()?;
            }
            Change::CreateApp(app) => self.commit().and_then(|()| self.create_app(&app))?,
            Change::DeleteApp(app) => self.client.delete(&self.address(&app)).and_then(|()| self.commit())?,
        }
        let sha = self.commits.last().and_then(|sha| sha.get(..7)).unwrap_or_default();
        self.note(&format!("commit {} ({sha}): {said}", self.commits.len() - 1));
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        let files = self.story.files();
        let old = std::mem::replace(&mut self.files, files.keys().cloned().collect());
        let removed = old.into_iter().filter(|file| !self.files.contains(file)).map(|file| (file, Content::Removed));
        self.commits.push(self.repo.commit(files.into_iter().map(|(file, it)| (file, it.into())).chain(removed))?);
        self.story.commit += 1;
        Ok(())
    }

    fn create_app(&self, name: &str) -> Result<()> {
        let overrides = json!({
            "metadata": {"finalizers": ["resources-finalizer.argocd.argoproj.io"]},
            "spec": {"source": {"path": name}, "destination": {"namespace": self.story.namespace}},
        });
        App::create(&self.replicas[0].controller, name, &self.repo, merged(App::automated(), overrides)).map(drop)
    }

    fn address(&self, app: &str) -> Value {
        object("argoproj.io/v1alpha1", "Application", &self.home, app, json!({}))
    }

    fn admit_stranger(&mut self) -> Result<()> {
        let said = self.strangers.arrive(
            self.client,
            &self.home,
            &self.story,
            self.oldest_commit()?,
            &mut self.dice.fork(),
        )?;
        said.iter().for_each(|said| self.note(said));
        Ok(())
    }

    /// Gives up in silence.
    fn await_apps(&self, patience: Duration) -> Result<()> {
        let is_done = |app: &Value| {
            app["operation"].is_null()
                && app["status"]["sync"]["revision"].as_str() == self.commits.last().map(String::as_str)
        };
        let began = Instant::now();
        while began.elapsed() < patience && !sight::apps(self.client, &self.home)?.iter().all(is_done) {
            sleep(Duration::from_millis(400));
        }
        Ok(())
    }

    /// The number of the oldest commit that an app may still be working on.
    fn oldest_commit(&self) -> Result<usize> {
        let number = |sha: &Value| self.commits.iter().position(|it| it == text(sha)).unwrap_or_default();
        let at = |app: &Value| {
            let syncing = Some(&app["operation"]["sync"]["revision"]).filter(|sha| sha.is_string());
            syncing.into_iter().chain([&app["status"]["sync"]["revision"]]).map(number).min()
        };
        Ok(sight::apps(self.client, &self.home)?.iter().filter_map(at).min().unwrap_or_default())
    }

    fn befall(&mut self, mishap: Mishap, step: usize) -> Result<()> {
        let is_away =
            |index: &usize| self.lasting.iter().any(|it| it.replica == *index && it.mishap.absence().is_some());
        let (present, mut dice) = (Vec::from_iter((0..REPLICAS).filter(|index| !is_away(index))), self.dice.fork());
        let Some(index) = dice.choice(present) else { return Ok(()) };
        if mishap == Mishap::Corrupt {
            // The damage counts most in the checkout of the head, which is then read again.
            self.await_apps(Duration::from_secs(2))?;
        }
        self.note(&format!("replica {index}: {}", mishap.name()));
        if mishap.begin(self.scene(index), &mut dice)? {
            *self.injected.entry(mishap.name()).or_default() += 1;
        }
        self.lasting.push(Lasting {
            mishap,
            replica: index,
            last_step: step + dice.usize(2..8),
            began: Instant::now(),
        });
        if mishap == Mishap::Corrupt {
            let refresh = json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": "hard"}}});
            for app in self.story.apps() {
                self.client.patch(&self.address(&app), refresh.clone())?;
            }
            sleep(Duration::from_secs(2));
        }
        Ok(())
    }

    fn end_mishaps(&mut self, step: usize) -> Result<()> {
        let is_due = |it: &mut Lasting| {
            step == usize::MAX
                || (it.last_step <= step && it.began.elapsed() >= it.mishap.absence().unwrap_or_default())
        };
        let due: Vec<_> = self.lasting.extract_if(.., is_due).collect();
        due.into_iter().try_for_each(|it| it.mishap.end(self.scene(it.replica)))
    }

    fn scene(&mut self, index: usize) -> Scene<'_> {
        Scene { replica: &mut self.replicas[index], client: self.client, group: &self.story.group }
    }

    fn injected(&self) -> Tally {
        let mut all = self.injected.clone();
        self.replicas.iter().for_each(|replica| add(&mut all, &replica.proxy.injected()));
        all
    }

    fn note(&mut self, event: &str) {
        self.history.push(format!("{:5.1} s  {event}", self.began.elapsed().as_secs_f32()));
    }

    fn judge(mut self) -> Result<Outcome> {
        let (calm, head) = (Instant::now(), self.repo.head()?);
        let (story, strangers) = (&self.story, &self.strangers.all[..]);
        let (mut fewest, mut improved) = (usize::MAX, calm);
        let mut sight = loop {
            sleep(Duration::from_secs(2));
            let is_stuck = improved.elapsed() > PATIENCE;
            let sight = match Sight::of(self.client, story, &self.home) {
                // An API that was dead takes a moment to come back.
                Err(_) if !is_stuck => continue,
                sight => sight?,
            };
            let left = Oracle { story, head: &head, strangers, sight: &sight }.differences().len();
            if left < fewest {
                (fewest, improved) = (left, Instant::now());
            }
            if left == 0 || improved.elapsed() > PATIENCE {
                break sight;
            }
        };
        let is_ours = |write: &Request| self.replicas.iter().any(|replica| replica.controller.user() == write.user);
        let writes = self.plane.writes_since(self.mark)?.into_iter();
        sight.writes = writes.filter(|write| is_ours(write) && write.namespace != self.home).collect();
        sight.log = self.replicas.iter().map(|replica| replica.controller.log()).collect();
        let oracle = Oracle { story, head: &head, strangers, sight: &sight };
        let mut findings = [oracle.losses(), oracle.differences()].concat();
        let ended = self.replicas.iter_mut().filter_map(|replica| replica.controller.ensure_running().err());
        findings.extend(ended.map(|error| error.to_string()));
        let summary = format!(
            "{} commits, {} strangers, {} hooks, {} s to settle",
            self.commits.len(),
            strangers.len(),
            oracle.hook_runs().len(),
            calm.elapsed().as_secs(),
        );
        let logs = self.replicas.iter().map(|replica| replica.controller.log_path());
        self.history.extend(logs.map(|log| format!("with WHARF_TESTBED_KEEP=1, the log stays in {}", log.display())));
        Ok(Outcome { injected: self.injected(), summary, findings, history: self.history })
    }
}
