//! The screens and keys that a test can choose from.

/// The size of the page, in CSS pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Viewport {
    pub width: u32,
    pub height: u32,
    /// A phone lays a page out wide and shrinks it, unless the page has a viewport tag.
    pub phone: bool,
}

impl Viewport {
    pub const DESKTOP: Self = Self { width: 1440, height: 900, phone: false };
    pub const PHONE: Self = Self { width: 390, height: 844, phone: true };
}

/// What `prefers-color-scheme` answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    Light,
    Dark,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Char(char),
    Backspace,
    Tab,
    Enter,
    Shift,
    Control,
    Escape,
    Left,
    Up,
    Right,
    Down,
}

impl Key {
    /// WebDriver spells the keys that print nothing in Unicode's private area.
    pub(super) fn code(self) -> char {
        match self {
            Self::Char(character) => character,
            Self::Backspace => '\u{E003}',
            Self::Tab => '\u{E004}',
            Self::Enter => '\u{E006}',
            Self::Shift => '\u{E008}',
            Self::Control => '\u{E009}',
            Self::Escape => '\u{E00C}',
            Self::Left => '\u{E012}',
            Self::Up => '\u{E013}',
            Self::Right => '\u{E014}',
            Self::Down => '\u{E015}',
        }
    }
}
