//! Takes a chart that reads the cluster or invents values to a result that can be applied again and again.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::Helm;
use super::generated::between;
use super::habits::Habits;
use crate::lookup::{Answer, Looked};
use crate::{Document, Error, Generated, lock};

impl Helm<'_> {
    /// `blind` is the render for which `lookup` found nothing, as it does with no cluster.
    pub async fn steady(&self, blind: Result<Vec<Document>, Error>) -> Result<Vec<Document>, Error> {
        let home = self.home.to_owned();
        let habits = self.workshop.compute(move || Habits::of(&home).map_err(Error::cache)).await?;
        let mut generated = match &blind {
            Ok(first) => self.generated(habits, first, self.run()).await?,
            Err(_) => Generated::new(),
        };
        let mut documents = blind;
        if let Some(lookup) = self.workshop.lookup.filter(|_| habits.looks_up) {
            let facade = self.open_facade(lookup).await?;
            let output = self.run_online(&facade).await;
            let answers = facade.answers()?;
            self.note_secrets(answers.values(), documents.as_deref().unwrap_or_default());
            // A failure before any lookup is the chart's own, and the blind render has told it.
            if answers.values().any(|answer| !answer.objects().is_empty()) || (output.is_err() && documents.is_ok()) {
                let mut informed = match documents {
                    Ok(blind) => blind.into_iter().filter(|it| self.is_in_crds(&it.file)).collect(),
                    Err(error) if habits.has_crds && !self.workshop.recipe.helm.skip_crds => return Err(error),
                    Err(_) => Vec::new(),
                };
                informed.extend(self.read(output).await?);
                // A checksum of a Secret is random until the Secret exists. Settling it then would restart the Pods.
                generated.values_mut().for_each(|pointers| pointers.retain(|it| it.contains("/metadata/annotations/")));
                for (key, pointers) in self.generated(habits, &informed, self.run_online(&facade)).await? {
                    generated.entry(key).or_default().extend(pointers);
                }
                documents = Ok(informed);
            }
            lock(&self.workshop.notes).looked =
                facade.answers()?.iter().map(|(question, answer)| Looked::of(question, answer)).collect();
        }
        generated.retain(|_, pointers| !pointers.is_empty());
        lock(&self.workshop.notes).generated = generated;
        documents
    }

    fn is_in_crds(&self, file: &str) -> bool {
        let mut within = file.strip_prefix(self.folder).unwrap_or(file).trim_start_matches('/');
        while let Some((_, inner)) = within.strip_prefix("charts/").and_then(|rest| rest.split_once('/')) {
            within = inner;
        }
        within.starts_with("crds/")
    }

    async fn generated(
        &self,
        habits: Habits,
        first: &[Document],
        again: impl Future<Output = Result<Vec<u8>, Error>>,
    ) -> Result<Generated, Error> {
        if !habits.varies() {
            return Ok(Generated::new());
        }
        if habits.reads_clock {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        Ok(between(first, &self.read(again.await).await?))
    }

    /// What the chart renders without looking, such as a user's name, gives nothing away.
    fn note_secrets<'a>(&self, answers: impl Iterator<Item = &'a Answer>, blind: &[Document]) {
        let open = blind.iter().filter(|it| !it.object.key().is_secret()).map(|it| it.object.json().to_string());
        let open: String = open.collect();
        let secrets = answers.flat_map(Answer::objects).filter(|object| object["kind"] == "Secret");
        let values = secrets.flat_map(|secret| secret["data"].as_object()).flat_map(|data| data.values());
        let values =
            values.filter_map(Value::as_str).filter_map(|text| String::from_utf8(STANDARD.decode(text).ok()?).ok());
        values.filter(|value| !open.contains(value)).for_each(|value| lock(&self.workshop.notes).secrets.add(&value));
    }
}
