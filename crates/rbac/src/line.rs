//! One line of a policy.

#[derive(Debug, PartialEq, Eq)]
pub enum Line {
    /// `p, SUBJECT, RESOURCE, ACTION, OBJECT, EFFECT`
    Rule { subject: String, patterns: [String; 3], effect: String },
    /// `g, MEMBER, ROLE`
    Link { member: String, role: String },
}

impl Line {
    /// None for a blank line or a comment.
    pub fn parse(text: &str) -> Result<Option<Self>, &'static str> {
        let text = text.trim();
        if text.is_empty() || text.starts_with('#') {
            return Ok(None);
        }
        let fields = fields(text).ok_or("has a quotation mark that does not enclose a whole field")?;
        match <[String; 6]>::try_from(fields).map_err(<[String; 3]>::try_from) {
            Ok([kind, subject, resource, action, object, effect]) if kind == "p" => {
                Ok(Some(Self::Rule { subject, patterns: [resource, action, object], effect }))
            }
            Err(Ok([kind, member, role])) if kind == "g" => Ok(Some(Self::Link { member, role })),
            _ => Err("is neither `p, SUBJECT, RESOURCE, ACTION, OBJECT, allow|deny` nor `g, MEMBER, ROLE`"),
        }
    }
}

/// CSV, in which the spaces before a field are dropped and those after it are kept.
pub fn fields(mut rest: &str) -> Option<Vec<String>> {
    let mut fields = Vec::new();
    loop {
        rest = rest.trim_start();
        let field;
        (field, rest) = match rest.strip_prefix('"') {
            Some(inside) => quoted(inside)?,
            None => {
                let (field, rest) = rest.split_at(rest.find([',', '"']).unwrap_or(rest.len()));
                (field.to_owned(), rest)
            }
        };
        fields.push(field);
        if rest.is_empty() {
            return Some(fields);
        }
        rest = rest.strip_prefix(',')?;
    }
}

/// Up to the closing mark. A doubled one stands for itself.
fn quoted(mut rest: &str) -> Option<(String, &str)> {
    let mut field = String::new();
    loop {
        let (part, after) = rest.split_once('"')?;
        field.push_str(part);
        let Some(more) = after.strip_prefix('"') else { return Some((field, after)) };
        field.push('"');
        rest = more;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_split_as_in_csv() {
        assert_eq!(fields(r#"a,  b ,"c, ""d""",,"#).unwrap(), ["a", "b ", r#"c, "d""#, "", ""]);
        for broken in [r#"a, b"c"#, r#""a" , b"#, r#""a"#, r#""a""#.repeat(2).trim_end_matches('"')] {
            assert_eq!(fields(broken), None, "{broken}");
        }
    }

    #[test]
    fn a_line_has_its_kinds_number_of_fields() {
        assert_eq!(Line::parse("  # p, a"), Ok(None));
        assert_eq!(Line::parse("g, a, b\r"), Ok(Some(Line::Link { member: "a".into(), role: "b".into() })));
        for broken in ["p, a, b, c, d", "p, a, b", "g, a, b, c, d, e", "g, a", "q, a, b", "g , a, b", ","] {
            assert!(Line::parse(broken).is_err(), "{broken}");
        }
    }
}
