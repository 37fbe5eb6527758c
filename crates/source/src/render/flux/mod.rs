//! A Flux Kustomization's render, in Flux's order: complete the kustomization, decrypt the files that generators and
//! patches read, build, decrypt the objects, and substitute variables in the text of each.

mod build;
mod decrypt;
pub(super) mod envsubst;
mod kustomization;
mod overlay;
mod substitute;
#[cfg(test)]
mod tests;
mod verdict;

use std::sync::Arc;

use self::kustomization::Root;
pub use self::overlay::{Decryption, Overlay};
use super::Workshop;
use super::kustomize::{Dialect, gather};
use crate::tree::Tree;
use crate::{Document, Error, lock};

const ANNOTATION_PREFIX: &str = "kustomize.toolkit.fluxcd.io/";

pub(super) async fn render(
    tree: &Arc<Tree>,
    overlay: &Overlay,
    workshop: &Workshop<'_>,
) -> Result<Vec<Document>, Error> {
    let (files, path, options) = (Arc::clone(tree), workshop.recipe.path.clone(), overlay.clone());
    let root = workshop.compute(move || Root::find(&files, &path, &options)).await?;
    let dialect = Dialect::Flux {
        file: root.file.clone(),
        kustomization: root.kustomization.clone(),
        is_closed: overlay.no_remote_bases,
    };
    let mut inputs = gather(tree, &root.folder, dialect, workshop).await?;
    if let Some(keys) = &overlay.decryption {
        decrypt::files(&mut inputs, keys, workshop).await?;
    }
    let mut built = build::objects(inputs, &root, workshop).await?;
    if let Some(keys) = &overlay.decryption {
        let opened = decrypt::objects(&mut built, keys, workshop).await?;
        if !overlay.variables.0.is_empty() {
            build::print_again(&mut built, &opened, workshop).await?;
        }
    }
    let (overlay, mut secrets) = (overlay.clone(), lock(&workshop.notes).secrets.clone());
    let finish = move || {
        let documents = substitute::documents(built, &overlay, &mut secrets);
        Ok((documents.and_then(|documents| decrypt::refuse_ciphertext(documents, &overlay)), secrets))
    };
    let (documents, secrets) = workshop.compute(finish).await?;
    lock(&workshop.notes).secrets = secrets;
    documents
}
