//! Streams: connecting each to its context's channel, and the threads that empty the channels.

pub mod connect;
pub mod lost;
pub mod pool;

mod reader;
