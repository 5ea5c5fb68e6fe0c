//! A static site that needs no server and no network. Every value is escaped by the template.

mod bisection;
mod failures;
mod frame;
mod front;
mod kernels;
mod links;
pub mod map;
mod parts;
mod plots;
mod support;
mod test;

pub use bisection::{bisection, bisections};
pub use failures::failures;
pub use frame::{ASSETS, Edition, bisection_page, test_page};
pub use front::FrontPage;
pub use links::TestPages;
pub use support::support;
pub use test::TestPage;
