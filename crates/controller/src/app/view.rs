//! An app as seen at one commit, with one set of options.

use std::sync::Arc;

use wharf_argo::inputs::Inputs as Annotations;
use wharf_argo::{Condition, Settings};
use wharf_source::Cache;

use crate::survey::Survey;
use crate::target::{Aim, Inputs, Reading, Target};

#[derive(Default)]
pub struct View {
    /// The last that could be built.
    pub target: Option<Arc<Target>>,
    pub survey: Survey,
    failure: Option<Failure>,
    bypass_cache: bool,
}

/// Building again would give the same, until something that is not watched changes.
struct Failure {
    aim: Aim,
    spec: Arc<str>,
    /// Only those that a render reads.
    annotations: Result<Annotations, Condition>,
    settings: Arc<Settings>,
    condition: Condition,
}

impl View {
    pub async fn aim_at(&mut self, inputs: &Inputs<'_>, aim: &Aim) -> Result<Arc<Target>, Condition> {
        let (spec, annotations) = (inputs.app.spec_text(), Annotations::of(inputs.app));
        if let Some(failure) = self.failure.as_ref().filter(|known| {
            known.aim == *aim
                && known.spec == spec
                && known.annotations == annotations
                && known.settings == *inputs.settings
        }) {
            return Err(failure.condition.clone());
        }
        if let Some(target) = self.target.as_ref().filter(|target| !self.bypass_cache && target.is_current(inputs, aim))
        {
            return Ok(target.clone());
        }
        let built = self.renew(inputs, aim).await;
        let failure = |condition: &Condition| Failure {
            aim: aim.clone(),
            spec: spec.clone(),
            annotations: annotations.clone(),
            settings: inputs.settings.clone(),
            condition: condition.clone(),
        };
        self.failure = built.as_ref().err().map(failure);
        if let Ok(target) = &built {
            (self.target, self.bypass_cache) = (Some(target.clone()), false);
        }
        built
    }

    async fn renew(&mut self, inputs: &Inputs<'_>, aim: &Aim) -> Result<Arc<Target>, Condition> {
        if let Some(target) = self.target.as_mut().filter(|_| !self.bypass_cache)
            && Target::carry_over(target, inputs, aim).await?
        {
            return Ok(target.clone());
        }
        let cache = if self.bypass_cache { Cache::Bypass } else { Cache::Use };
        Target::build(inputs, aim, Reading::Remote(cache)).await.map(Arc::new)
    }

    /// Gives up its commit to a sync that stays there. A hard refresh is meant for the new one.
    pub fn pin(&mut self) -> Self {
        let bypass_cache = std::mem::take(&mut self.bypass_cache);
        std::mem::replace(self, Self { bypass_cache, ..Self::default() })
    }

    pub fn forget_failure(&mut self) {
        self.failure = None;
    }

    /// For a hard refresh.
    pub fn start_over(&mut self) {
        self.bypass_cache = true;
        self.survey.start_over();
    }
}
