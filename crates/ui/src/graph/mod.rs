//! An app's tree as a drawing, in three pure steps: which rows show, where they go, and what each says.

mod drawing;
mod fold;
mod layout;

pub use self::drawing::Drawing;
pub use self::fold::rows;
pub use self::layout::Form;
