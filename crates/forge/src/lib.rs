//! Pull requests and repositories, from the APIs of GitHub and GitLab.
