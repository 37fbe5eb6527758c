//! Syncs as the sequences of steps that they take. The rig fails any that does not end.

mod checks;
mod deletes;
mod order;
pub mod rig;

/// The three steps of every delete.
fn delete(names: &str) -> String {
    format!("Inspect {names} | Condemn {names} | Delete {names}")
}
