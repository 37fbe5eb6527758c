//! Reads Argo CD's objects and settings, and writes its status.
