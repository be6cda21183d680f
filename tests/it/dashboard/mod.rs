//! The pages.

pub mod browser;
pub mod compare;
pub mod interaction;
pub mod live_page;
pub mod page_history;
pub mod pages;
pub mod pull_requests;
pub mod run_page;
pub mod search;
pub mod settings;
