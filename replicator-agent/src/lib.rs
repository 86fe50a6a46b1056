//! Scheelite's agent: extracts, ships and applies the log, and operates the local server.
