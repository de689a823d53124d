//! The templates in an HTTP tool's address. They are plain substitution, so an argument is never run as code.

/// A stretch of an HTTP tool's `url`, or of one of its `query` values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TemplatePart<'a> {
    /// Sent as it stands. It is never empty.
    Text(&'a str),
    /// The name of the argument whose value goes here.
    Argument(&'a str),
}

/// Splits text at each `{{ NAME }}` or `{{ args.NAME }}`. A name holds letters, digits, `_` and `-`.
///
/// An error follows the text's key in a sentence, and never repeats the text.
pub fn template_parts(text: &str) -> Result<Vec<TemplatePart<'_>>, String> {
    let (mut parts, mut rest) = (Vec::new(), text);
    while let Some((before, opened)) = rest.split_once("{{") {
        let (inside, after) = opened.split_once("}}").ok_or("has a `{{` that no `}}` closes")?;
        let name = inside.trim();
        let name = name.strip_prefix("args.").unwrap_or(name);
        if name.is_empty() || !name.chars().all(|c| crate::ids::is_word_char(c) || matches!(c, '_' | '-')) {
            return Err("may hold only an argument's name between `{{` and `}}`, as in `{{ order }}`".into());
        }
        parts.extend([TemplatePart::Text(before), TemplatePart::Argument(name)]);
        rest = after;
    }
    parts.push(TemplatePart::Text(rest));
    parts.retain(|part| *part != TemplatePart::Text(""));
    Ok(parts)
}

#[cfg(test)]
mod tests {
    use super::TemplatePart::{Argument, Text};
    use super::*;

    #[test]
    fn text_is_split_at_each_name() {
        assert_eq!(template_parts("").unwrap(), []);
        assert_eq!(template_parts("{a}}").unwrap(), [Text("{a}}")]);
        assert_eq!(
            template_parts("/o/{{ order }}{{args.größe}}/x").unwrap(),
            [Text("/o/"), Argument("order"), Argument("größe"), Text("/x")]
        );
    }

    #[test]
    fn anything_but_a_name_is_refused() {
        for text in ["{{ a", "{{}}", "{{ args. }}", "{{ a.b }}", "{{ a | upper }}", "{{ 1 + 1 }}", "{{{ a }}}"] {
            assert!(template_parts(text).is_err(), "{text}");
        }
    }
}
