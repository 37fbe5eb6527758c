//! Argo CD's policies, and what they allow.
