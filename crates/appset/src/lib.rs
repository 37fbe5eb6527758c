//! What an ApplicationSet generates, and what must change for that.
