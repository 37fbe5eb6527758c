//! Go's layouts, which show how one particular time would be written: `Mon Jan 2 15:04:05 MST 2006`.

use super::Time;

pub const MONTHS: &str = "January February March April May June July August September October November December";
pub const DAYS: &str = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday";

/// The longer comes before the one that it starts with.
const FIELDS: &str = "January Jan Monday Mon MST 002 01 02 03 04 05 06 15 1 2006 2 __2 _2 3 4 5 PM pm \
    -07:00:00 -070000 -07:00 -0700 -07 Z07:00:00 Z070000 Z07:00 Z0700 Z07";

#[derive(Clone, Copy)]
pub enum Part<'a> {
    Field(&'a str),
    /// Of a second, such as `.000` or `,999`.
    Fraction(&'a str),
    Other(char),
}

pub fn parts(mut rest: &str) -> impl Iterator<Item = Part<'_>> {
    std::iter::from_fn(move || {
        let first = rest.chars().next()?;
        let is_field = |field: &&str| match rest.strip_prefix(*field) {
            Some(after) if matches!(*field, "Jan" | "Mon") => !after.starts_with(|it: char| it.is_ascii_lowercase()),
            Some(after) => *field != "_2" || !after.starts_with("006"),
            None => false,
        };
        let fraction = ['0', '9'].into_iter().find_map(|digit| {
            let after = rest.strip_prefix(['.', ','])?.strip_prefix(digit)?.trim_start_matches(digit);
            (!after.starts_with(|it: char| it.is_ascii_digit())).then(|| &rest[..rest.len() - after.len()])
        });
        let (part, length) = match (fraction, FIELDS.split(' ').find(is_field)) {
            (Some(fraction), _) => (Part::Fraction(fraction), fraction.len()),
            (_, Some(field)) => (Part::Field(field), field.len()),
            _ => (Part::Other(first), first.len_utf8()),
        };
        rest = &rest[length..];
        Some(part)
    })
}

impl Time {
    pub fn format(&self, layout: &str) -> String {
        let write = |part| match part {
            Part::Field(field) => self.field(field),
            Part::Fraction(form) => {
                let digits = format!("{}{:09}", &form[..1], self.civil().subsec_nanosecond());
                let digits = &digits[..form.len().min(digits.len())];
                if form.ends_with('9') { digits.trim_end_matches(['0', '.', ',']) } else { digits }.to_owned()
            }
            Part::Other(character) => character.to_string(),
        };
        parts(layout).map(write).collect()
    }

    fn field(&self, field: &str) -> String {
        let time = self.civil();
        let name = |names: &'static str, at: i8| {
            let name = names.split(' ').nth(at as usize).unwrap_or_default();
            if field.len() == 3 { &name[..3] } else { name }.to_owned()
        };
        let number: i16 = match field {
            "January" | "Jan" => return name(MONTHS, time.month() - 1),
            "Monday" | "Mon" => return name(DAYS, time.weekday().to_sunday_zero_offset()),
            "PM" => return if time.hour() < 12 { "AM" } else { "PM" }.to_owned(),
            "pm" => return if time.hour() < 12 { "am" } else { "pm" }.to_owned(),
            "MST" if self.zone.is_empty() => return self.field("-0700"),
            "MST" => return self.zone.clone(),
            "2006" => time.year(),
            "06" => time.year().rem_euclid(100),
            "01" | "1" => time.month().into(),
            "02" | "2" | "_2" => time.day().into(),
            "002" | "__2" => time.day_of_year(),
            "15" => time.hour().into(),
            "03" | "3" => ((time.hour() + 11) % 12 + 1).into(),
            "04" | "4" => time.minute().into(),
            "05" | "5" => time.second().into(),
            _ if field.starts_with('Z') && self.offset.is_zero() => return "Z".to_owned(),
            _ => {
                let (sign, size) = (if self.offset.is_negative() { '-' } else { '+' }, self.offset.seconds().abs());
                let colon = if field.contains(':') { ":" } else { "" };
                let whole = format!("{sign}{:02}{colon}{:02}{colon}{:02}", size / 3600, size / 60 % 60, size % 60);
                return whole[..field.len()].to_owned();
            }
        };
        if field.starts_with('_') { format!("{number:0$}", field.len()) } else { format!("{number:00$}", field.len()) }
    }
}
