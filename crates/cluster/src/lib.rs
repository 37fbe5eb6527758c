//! Talks to Kubernetes: discovery, watches, writes, ledger storage and Leases.
