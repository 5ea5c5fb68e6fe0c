//! A static site that needs no server and no network. Every value is escaped by the template.

mod bisection;
mod failures;
mod frame;
mod front;
pub mod map;
mod parts;
mod plots;
mod test;

pub use bisection::bisection;
pub use failures::failures;
pub use frame::{ASSETS, bisection_page, test_page};
pub use front::index;
pub use test::TestPage;
