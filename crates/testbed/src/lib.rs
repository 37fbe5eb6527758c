//! A real control plane and Git server for tests and the demo.
