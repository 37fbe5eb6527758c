//! Answers the questions of a set's generators, until they give its apps.

use std::sync::Arc;
use std::time::Instant;

use futures::future::BoxFuture;
use wharf_appset::{
    Answer, Answers, ApplicationSet, Cluster, Failure, Generation, Git, Question, Reason, Terms, Wanted, generate,
};
use wharf_argo::SECRET_TYPE;
use wharf_argo::admission::{Mandate, Rules};
use wharf_cluster::{Api, Query};
use wharf_source::{Address, Files, Keyring, Permits, Sources, same_repository};

use super::polls::Polls;
use crate::inspector::Proposal;
use crate::surroundings::Surroundings;
use crate::survey::concurrently;
use crate::world::secrets;

/// The cluster Secrets. They are read live, so that a missing right or a lagging watch cannot pass for no clusters.
#[derive(Default)]
pub struct Census(tokio::sync::Mutex<Option<Count>>);

struct Count {
    /// Those that were in force. They change with any cluster.
    rules: Arc<Rules>,
    began: Instant,
    clusters: Arc<[Cluster]>,
}

pub struct Asker<'a> {
    pub api: &'a Api,
    pub sources: &'a Sources,
    pub around: &'a Arc<Surroundings>,
    pub census: &'a Census,
    pub set: &'a Arc<ApplicationSet>,
    pub proposal: Proposal<'a>,
    /// For a set that nobody has approved yet: the only APIs of its own choice that may get a token.
    pub vouched: Option<&'a [String]>,
}

impl Asker<'_> {
    pub fn wanted<'a>(&'a self, terms: &'a Terms, polls: &'a mut Polls) -> BoxFuture<'a, Result<Wanted, Failure>> {
        Box::pin(async move {
            let (mut answers, mut proposed) = (Answers::new(), None);
            polls.begin();
            loop {
                let (set, around, terms) = (self.set.clone(), self.around.clone(), terms.clone());
                let work = move || {
                    let outcome = generate(&set, &around.sets, &answers).map(|generation| match generation {
                        Generation::Apps { apps, notes } => {
                            let mut wanted = Wanted::of(apps, &terms, &around.rules);
                            wanted.notes.extend(notes);
                            Ok(wanted)
                        }
                        Generation::Needs(questions) => Err(questions),
                    });
                    (answers, outcome)
                };
                let broken = |_| Reason::Template.saying("generating was interrupted");
                let outcome;
                (answers, outcome) = tokio::task::spawn_blocking(work).await.map_err(broken)?;
                let questions = match outcome? {
                    Ok(wanted) => {
                        polls.forget_unasked();
                        return Ok(wanted);
                    }
                    Err(questions) => questions,
                };
                proposed = proposed.or_else(|| {
                    questions
                        .iter()
                        .find_map(|it| if let Question::Git(git) = it { Some(git.url.clone()) } else { None })
                });
                let asks = questions.into_iter().map(|question| async {
                    let answer = self.answer(&question, polls, proposed.as_deref()).await;
                    (question, answer)
                });
                let mut round = concurrently(asks.collect()).await;
                round.sort_by(|a, b| a.0.cmp(&b.0));
                for (question, answer) in round {
                    answers.insert(question, answer.map_err(|fault| Reason::Generator.saying(fault))?);
                }
            }
        })
    }

    /// `proposed` is the repository that the proposal is about.
    async fn answer(&self, question: &Question, polls: &Polls, proposed: Option<&str>) -> Result<Answer, String> {
        match question {
            Question::Clusters => {
                self.clusters(polls.as_of()).await.inspect_err(|_| polls.note_trouble()).map(Answer::Clusters)
            }
            Question::Forge(forge) => self.ask_forge(forge, polls).await.map(Answer::Params),
            Question::Git(git) => {
                let is_proposed = proposed.is_some_and(|url| same_repository(url, &git.url));
                let proposal = if is_proposed { self.proposal } else { Proposal::Current };
                self.paths(git, polls, proposal).await.inspect_err(|_| polls.note_trouble())
            }
        }
    }

    pub async fn clusters(&self, not_before: Instant) -> Result<Arc<[Cluster]>, String> {
        let mut last = self.census.0.lock().await;
        let is_good = |count: &&Count| Arc::ptr_eq(&count.rules, &self.around.rules) && count.began >= not_before;
        if let Some(count) = last.as_ref().filter(is_good) {
            return Ok(count.clusters.clone());
        }
        let query = Query { labels: format!("{SECRET_TYPE}=cluster"), ..Query::whole(&self.around.settings.namespace) };
        let (began, mut clusters) = (Instant::now(), Vec::new());
        let listed = self.api.scan(&secrets(), &query, |secret| clusters.push(Cluster::of(&secret))).await;
        listed.map_err(|error| format!("the cluster Secrets cannot be listed: {error}"))?;
        Ok(last.insert(Count { rules: self.around.rules.clone(), began, clusters: clusters.into() }).clusters.clone())
    }

    /// As in Argo CD, a project that parameters decide lends no Secret and demands no signature.
    fn keyring(&self) -> Result<(Keyring, Option<Mandate>), String> {
        let rules = &self.around.rules;
        let Some(name) = self.set.fixed_project() else {
            return Ok((rules.repositories.keyring_for("", Permits::default()), None));
        };
        let project = rules.projects.get(name)?;
        project.check_app_namespace(self.set.object.namespace(), &self.around.settings.namespace)?;
        let signed = Some(Mandate { project, cluster: Arc::default(), identity: None });
        let signed = signed.filter(|mandate| !mandate.project.signature_keys().is_empty());
        Ok((rules.repositories.keyring_for(name, Permits::default()), signed))
    }

    pub async fn commit(&self, url: &str, revision: &str, not_before: Instant) -> Result<String, String> {
        let (address, (keyring, _)) = (Address::new(url), self.keyring()?);
        self.sources.resolve(&address, revision, &keyring, not_before).await.map_err(|error| error.to_string())
    }

    async fn paths(&self, git: &Git, polls: &Polls, proposal: Proposal<'_>) -> Result<Answer, String> {
        let (picker, (keyring, signed)) = (git.selection.picker()?, self.keyring()?);
        let files = if let Proposal::Folder(root) = proposal {
            Files::Folder(root.to_owned())
        } else {
            let revision = if let Proposal::Revision(revision) = proposal { revision } else { &git.revision };
            let commit = self.commit(&git.url, revision, polls.as_of_feed(&git.feed())).await;
            polls.pin(git, commit.as_ref().ok());
            let pinned = Address::new(&git.url).at(&commit?);
            if let Some(mandate) = signed {
                let signers = self.sources.signer(&pinned, &keyring).await.map_err(|error| error.to_string())?;
                mandate.check_signature(&pinned.revision, &signers).map_err(|condition| condition.message)?;
            }
            Files::Pinned(pinned)
        };
        self.sources.pick(&files, &keyring, picker).await.map(Answer::Paths).map_err(|error| error.to_string())
    }
}
