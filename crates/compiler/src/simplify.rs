//! Rewrites of the tree that come before code generation.
