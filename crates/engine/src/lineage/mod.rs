//! What caused each object. Lineage is for showing and warning; it never makes an object ours.
//!
//! Each object is reduced to a [`Node`] on arrival, by the [`Rules`]. A [`Graph`] joins the nodes.

mod graph;
mod node;
mod rule;
mod rules;
mod stray;
mod template;

pub use self::graph::{Edge, Evidence, Graph, NodeId};
pub use self::node::Node;
pub use self::rule::{Context, Rule};
pub use self::rules::Rules;
pub use self::stray::Stray;
