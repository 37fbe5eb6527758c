//! Schedules the work: feeds the engine and carries out its steps.
