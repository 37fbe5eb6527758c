//! A stand-in for a kubelet: it runs nothing, and says that Pods are ready.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::json;

use crate::client::Client;

const STEP: Duration = Duration::from_millis(200);

/// Marks pending Pods as running and ready, until dropped.
#[must_use = "it stops when dropped"]
pub struct Kubelet {
    stop: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Kubelet {
    /// Serves one namespace, so that another test's Pods can stay pending; the empty namespace means all.
    pub fn start(client: &Client, namespace: &str) -> Self {
        let (client, namespace) = (client.clone(), namespace.to_owned());
        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            while stopped.recv_timeout(STEP) == Err(RecvTimeoutError::Timeout) {
                start_pods(&client, &namespace);
            }
        });
        Self { stop, thread: Some(thread) }
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// Failures are left to the next round: a Pod can go between the list and the patch.
fn start_pods(client: &Client, namespace: &str) {
    let pods = client.list("v1", "Pod", namespace).unwrap_or_default();
    for pod in pods.iter().filter(|pod| pod["status"]["phase"] == "Pending") {
        let _ =
            client.patch_status(pod, json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}));
    }
}
