//! What all features build on: the database, the queue, HTTP and the parts of pages.

pub mod database;
pub mod http;
pub mod logging;
pub mod pages;
pub mod queue;
pub mod sealing;
pub mod sharing;
