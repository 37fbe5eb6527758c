//! One test for each reason not to delete.
