//! `nightly`: run everything, confirm what looks new, bisect what broke, and tell the news.
//!
//! A [`Plan`] says what a [`Night`] covers. What it finds is its [`News`].

mod hunts;
mod needs;
mod news;
mod night;
mod plan;
mod pursuit;
mod references;

pub use needs::variables_mentioned;
pub use news::{News, Notifier};
pub use night::Night;
pub use plan::Plan;
