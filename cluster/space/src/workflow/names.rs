//! Finds what a workflow's templates use, so that a slip is refused with the file, and not after a step has paid.
//!
//! Jinja lists a template's variables, but looks up filters, tests, methods and subscripts only as it runs. Those are
//! found among its tokens.

use std::collections::BTreeSet;

use minijinja::machinery::{Token, tokenize};
use minijinja::syntax::SyntaxConfig;
use serde_json::Value;

use super::template::{ENVIRONMENT, cause, is_template};

/// Jinja compiles a chain of operators or of `elif`s by recursion, so a long enough one would overflow the stack.
const TAG_TOKENS_MAX: usize = 400;
const ELIFS_MAX: usize = 100;

/// A name that a template uses, and its first field, as in `steps.pay` or `steps['pay']`.
pub(crate) type Name = (String, Option<String>);

/// The names that the templates in a value use.
pub(crate) fn names_in(value: &Value) -> Result<BTreeSet<Name>, String> {
    let all = |values: &mut dyn Iterator<Item = &Value>| values.map(names_in).collect::<Result<Vec<_>, _>>();
    let sets = match value {
        Value::String(text) if is_template(text) => vec![names_in_text(text)?],
        Value::Array(items) => all(&mut items.iter())?,
        Value::Object(fields) if fields.keys().any(|key| is_template(key)) => {
            return Err("keys are not filled; write the whole object as one expression".into());
        }
        Value::Object(fields) => all(&mut fields.values())?,
        _ => Vec::new(),
    };
    Ok(sets.into_iter().flatten().collect())
}

/// A template's tokens, up to any fault in its syntax; or why it is too long to compile safely.
pub(crate) fn tokens_of(text: &str) -> Result<Vec<Token<'_>>, String> {
    let tokens: Vec<_> = tokenize(text, false, SyntaxConfig::default()).map_while(|it| Some(it.ok()?.0)).collect();
    let mut tags = tokens.split(|token| matches!(token, Token::VariableStart | Token::BlockStart));
    if tags.any(|tag| tag.len() > TAG_TOKENS_MAX) {
        return Err(format!("one of its expressions has over {TAG_TOKENS_MAX} names and signs"));
    }
    if tokens.iter().filter(|token| matches!(token, Token::Ident("elif"))).count() > ELIFS_MAX {
        return Err(format!("it has over {ELIFS_MAX} of `elif`"));
    }
    Ok(tokens)
}

fn names_in_text(text: &str) -> Result<BTreeSet<Name>, String> {
    use Token::{BlockStart, BracketClose, BracketOpen, Dot, Ident, ParenOpen, Pipe, Str};

    let tokens = tokens_of(text)?;
    let variables = ENVIRONMENT.template_from_str(text).map_err(|error| cause(&error))?.undeclared_variables(true);
    let is_global = |name: &&String| ENVIRONMENT.globals().any(|global| global.0 == *name);
    let name = |variable: &String| {
        let mut parts = variable.split('.').map(str::to_owned);
        (parts.next().unwrap_or_default(), parts.next())
    };
    let mut names: BTreeSet<_> = variables.iter().filter(|it| !is_global(it)).map(name).collect();
    for at in 1..tokens.len() {
        match (&tokens[at - 1], &tokens[at..]) {
            (Ident("loop"), [Dot, ..]) | (Dot, _) => {}
            (_, [Dot, Ident(name), ParenOpen, ..]) => {
                return Err(format!("values have no method `{name}`; use a filter, as in `| upper`"));
            }
            (Pipe, [Ident(name), ..]) if !exists("filter", name) => return Err(format!("there is no filter `{name}`")),
            (Ident("is"), [Ident("not"), Ident(name), ..] | [Ident(name), ..])
                if *name != "not" && !exists("test", name) =>
            {
                return Err(format!("there is no test `{name}`; there are `defined`, `none` and the like"));
            }
            (BlockStart, [Ident(tag @ ("include" | "import" | "from" | "extends")), ..]) => {
                return Err(format!("there are no other templates for `{tag}` to name"));
            }
            (_, [Ident("steps"), BracketOpen, Str(id), BracketClose, ..]) => {
                names.insert(("steps".into(), Some((*id).into())));
            }
            _ => {}
        }
    }
    Ok(names)
}

fn exists(kind: &str, name: &str) -> bool {
    let question = ENVIRONMENT.compile_expression_owned(format!("'{name}' is {kind}"));
    question.and_then(|question| question.eval(minijinja::Value::UNDEFINED)).is_ok_and(|answer| answer.is_true())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_stands_in_code_is_looked_up() {
        for (template, step) in [
            ("| Name | It is here.(sic) steps['x'] |\n{{ steps['a-b'].id | default('| is a.b(') }}", "a-b"),
            ("{% for it in steps[ \"a.b\" ] if it is not none %}{{ loop.cycle(1, 2) }}{% endfor %}{# | x #}", "a.b"),
            ("{% raw %}{{ a | b }}{% endraw %}{{ steps['a'] | tojson if steps['a'] is divisibleby(2) }}", "a"),
        ] {
            let names = names_in(&template.into()).unwrap();
            assert_eq!(Vec::from_iter(names), [("steps".into(), None), ("steps".into(), Some(step.into()))]);
        }
    }

    #[test]
    fn no_chain_is_long_enough_to_overflow_the_stack() {
        for (start, link, end, most) in [
            ("{{ a", ".a", " }}", TAG_TOKENS_MAX / 2 - 1),
            ("{{ a", "|d", " }}", TAG_TOKENS_MAX / 2 - 1),
            ("{{ a", "+a", " }}", TAG_TOKENS_MAX / 2 - 1),
            ("{{ ", "not ", "a }}", TAG_TOKENS_MAX - 2),
            ("{% if a %}", "{% elif a %}", "{% endif %}", ELIFS_MAX),
        ] {
            let chain = |links| names_in(&format!("{start}{}{end}", link.repeat(links)).into());
            assert!(chain(most).is_ok(), "{link}");
            assert!(chain(100_000).unwrap_err().contains("over"), "{link}");
        }
    }
}
