//! `wharf why`.

mod fate;
mod gather;
mod origin;
mod show;
mod target;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde::Serialize;
use wharf_manifest::ObjectKey;
use wharf_view::FluxApp;

use self::fate::Fate;
use self::origin::{Source, Standing, Step};
use crate::cluster_args::ObjectArgs;
use crate::sight::{OutputArgs, Sight};

#[derive(clap::Args)]
pub struct Args {
    /// The object, by any name that kubectl has for its kind: pvc/data-0, Kafka.kafka.strimzi.io/events
    #[arg(value_name = "KIND/NAME")]
    object: String,
    /// Its name, if the first word is only the kind
    name: Option<String>,
    /// The object's namespace [default: the context's, or default in another cluster]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// A registered cluster, by its name or server [default: the controller's own]
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    home: ObjectArgs,
}

#[derive(Serialize)]
struct Answer {
    object: ObjectKey,
    standing: Standing,
    data: bool,
    chain: Vec<Step>,
    app: Option<Source>,
    /// The field manager of the top of the chain.
    #[serde(skip)]
    maker: String,
    #[serde(flatten)]
    fate: Fate,
    problems: Vec<String>,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (kind, name) = target::split(&args.object, args.name.as_deref())?;
    let (api, home) = args.home.connect().await?;
    let sight = Sight::of_cluster(api, &home, args.cluster.as_deref()).await?;
    let namespace = args.namespace.clone().unwrap_or_else(|| sight.site.api().default_namespace().to_owned());
    let (catalog, graph) = (sight.site.catalog(), &sight.map.graph);
    let id = target::find(&sight.map, &catalog, kind, &namespace, name)?;
    let object = graph.node(id).key.clone();
    let surroundings = gather::surroundings(&sight, &catalog, id).await?;
    ensure!(surroundings.objects.iter().any(|(live, _)| live.key() == object), "{object} has just been deleted");

    let chain = origin::chain(graph, id);
    let top_id = chain.last().map_or(id, |edge| edge.parent);
    let top = graph.node(top_id);
    let app = if top_id != id && origin::is_app(&top.key) {
        Some(Source { name: graph.app_name(top_id), ..Source::default() })
    } else {
        let ownership = sight.map.ownership(top_id);
        ownership.and_then(|owned| {
            let (app, url) = (surroundings.apps.get(&*owned.app)?, surroundings.urls.get(&*owned.app));
            Some(match FluxApp::of(app) {
                Some(it) => origin::flux_source(&owned.app, app, it, url.map(String::as_str), &owned.file),
                None => origin::source(&owned.app, app, &top.key, &owned.file),
            })
        })
    };
    let standing = match chain.last() {
        _ if app.is_none() => Standing::Unmanaged,
        None => Standing::FromGit,
        Some(edge) if edge.evidence.is_look_alike() => Standing::LookAlike,
        Some(_) => Standing::Descendant,
    };
    let steps =
        chain.iter().map(|edge| Step { parent: graph.node(edge.parent).key.clone(), reason: (&edge.evidence).into() });
    let answer = Answer {
        fate: surroundings.fate(&object),
        object,
        standing,
        data: graph.holds_data(id),
        chain: steps.collect(),
        app,
        maker: top.manager.clone(),
        problems: sight.problems.clone(),
    };
    args.output.show(&show::report(&answer), &answer)?;
    Ok(ExitCode::SUCCESS)
}
