//! Streams: connecting each to its context's channel, and the threads that empty the channels.

pub mod connect;
pub mod crew;
pub mod lost;

mod reader;
