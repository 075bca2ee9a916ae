//! The run-time library as one object file. This is a crate of its own so that the library is
//! compiled once, for this and for the one that `devshadow run` preloads.

extern crate devshadow_runtime;
