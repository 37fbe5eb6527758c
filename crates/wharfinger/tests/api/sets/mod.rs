//! ApplicationSets.
