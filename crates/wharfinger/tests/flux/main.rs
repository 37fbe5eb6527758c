//! Flux's objects from outside, on a real control plane with Flux's own definitions.

mod helm_proxy;
mod moving;
mod release;
#[allow(dead_code)]
mod stage;

#[test]
fn the_stage_stands() -> anyhow::Result<()> {
    let (shared, mut alone) = (stage::Stage::new("stands")?, stage::Stage::alone("stands", &[])?);
    alone.own()?.start()?;
    shared.client.create(&shared.git_repository())?;
    assert!(shared.flux(&["get", "sources", "git"])?.contains("main"));
    assert_eq!(shared.helm(&["list", "-o", "json"])?.trim(), "[]");
    Ok(())
}
