//! The production rules, operations and log protocol, run through seeded faults.
