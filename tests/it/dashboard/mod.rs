//! The pages.

pub mod browser;
pub mod live_page;
pub mod page_history;
pub mod pages;
pub mod search;
pub mod settings;
