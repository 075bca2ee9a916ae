//! Text inside HTML and XML.

/// Takes text with no control characters, such as a [label](crate::files::label).
pub fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
