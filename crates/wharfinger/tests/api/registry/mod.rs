//! Projects, repositories and clusters.
