//! Fetches repositories and renders them into objects.
