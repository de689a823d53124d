//! Word's way of giving a setting: an element, with its value in `val`.

use wardroom_formats::Element;

pub(super) trait Settings {
    fn value(&self, path: &[&str]) -> Option<&str>;

    /// Whether a switch is there, and not turned off.
    fn is_on(&self, path: &[&str]) -> bool;

    fn number(&self, path: &[&str]) -> Option<usize> {
        self.value(path)?.parse::<u32>().ok().map(|number| number as usize)
    }
}

impl Settings for Element {
    fn value(&self, path: &[&str]) -> Option<&str> {
        self.at(path)?.attribute("val")
    }

    fn is_on(&self, path: &[&str]) -> bool {
        self.at(path).is_some_and(|switch| !matches!(switch.attribute("val"), Some("0" | "false" | "off")))
    }
}
