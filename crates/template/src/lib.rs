//! The two styles of template that ApplicationSets have.
