//! Reads a time by a layout.

use jiff::civil::Date;
use jiff::tz::Offset;

use super::Time;
use super::layout::{DAYS, MONTHS, Part, parts};

#[derive(Default)]
struct Reader<'a> {
    rest: &'a str,
    year: i16,
    month: Option<i16>,
    day: Option<i16>,
    day_of_year: Option<i16>,
    hour: i16,
    minute: i16,
    second: i16,
    nanosecond: i32,
    is_afternoon: Option<bool>,
    offset: i32,
    zone: Option<&'a str>,
}

impl Time {
    pub fn parse(layout: &str, text: &str) -> Option<Self> {
        let mut reader = Reader { rest: text, ..Reader::default() };
        let mut parts = parts(layout).peekable();
        while let Some(part) = parts.next() {
            match part {
                Part::Other(' ') => {
                    while parts.next_if(|part| matches!(part, Part::Other(' '))).is_some() {}
                    let rest = Some(reader.rest).filter(|rest| rest.is_empty() || rest.starts_with(' '))?;
                    reader.rest = rest.trim_start_matches(' ');
                }
                Part::Other(character) => reader.rest = reader.rest.strip_prefix(character)?,
                Part::Fraction(form) => {
                    let length = reader.fraction();
                    (form.ends_with('9') || length == form.len()).then_some(())?;
                }
                Part::Field(field) => {
                    reader.field(field)?;
                    // Seconds may have a fraction that the layout does not show.
                    if matches!(field, "05" | "5") && !matches!(parts.peek(), Some(Part::Fraction(_))) {
                        reader.fraction();
                    }
                }
            }
        }
        reader.finish()
    }
}

impl Reader<'_> {
    fn field(&mut self, field: &str) -> Option<()> {
        if field.starts_with('_') {
            self.rest = self.rest.trim_start_matches(' ');
        }
        let least = if field.starts_with('0') { field.len() } else { 1 };
        match field {
            "January" | "Jan" => self.month = Some(1 + self.name(MONTHS, field)?),
            "Monday" | "Mon" => drop(self.name(DAYS, field)?),
            "2006" => self.year = self.number(4, 4)?,
            "06" => self.year = self.number(2, 2).map(|year| year + if year < 69 { 2000 } else { 1900 })?,
            "01" | "1" => self.month = Some(self.number(least, 2)?),
            "02" | "2" | "_2" => self.day = Some(self.number(least, 2)?),
            "002" | "__2" => self.day_of_year = Some(self.number(least, 3)?),
            "15" => self.hour = self.number(1, 2)?,
            "03" | "3" => self.hour = self.number(least, 2).filter(|hour| *hour <= 12)?,
            "04" | "4" => self.minute = self.number(least, 2)?,
            "05" | "5" => self.second = self.number(least, 2)?,
            "PM" | "pm" => {
                let (half, rest) = self.rest.split_at_checked(2)?;
                (half == field || half == if field == "PM" { "AM" } else { "am" }).then_some(())?;
                (self.is_afternoon, self.rest) = (Some(half == field), rest);
            }
            "MST" => {
                let (zone, rest) = self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_uppercase).count());
                let is_zone = zone.len() == 3 || (matches!(zone.len(), 4 | 5) && zone.ends_with('T'));
                (self.zone, self.rest) = (Some(is_zone.then_some(zone)?), rest);
            }
            _ if field.starts_with('Z') && self.rest.starts_with('Z') => self.rest = &self.rest[1..],
            _ => {
                let sign = if self.rest.starts_with('-') { -1 } else { 1 };
                (self.offset, self.rest) = (0, self.rest.strip_prefix(['+', '-'])?);
                for unit in [3600, 60, 1].into_iter().take(field.replace(':', "").len() / 2) {
                    if unit < 3600 && field.contains(':') {
                        self.rest = self.rest.strip_prefix(':')?;
                    }
                    self.offset += sign * unit * i32::from(self.number(2, 2).filter(|number| *number <= 60)?);
                }
            }
        }
        Some(())
    }

    fn number(&mut self, least: usize, most: usize) -> Option<i16> {
        let (digits, rest) = self.rest.split_at(self.rest.bytes().take(most).take_while(u8::is_ascii_digit).count());
        self.rest = rest;
        digits.parse().ok().filter(|_| digits.len() >= least)
    }

    fn name(&mut self, names: &str, field: &str) -> Option<i16> {
        (0..).zip(names.split(' ')).find_map(|(at, name)| {
            let name = if field.len() == 3 { &name[..3] } else { name };
            let (_, rest) = self.rest.split_at_checked(name.len()).filter(|(it, _)| it.eq_ignore_ascii_case(name))?;
            self.rest = rest;
            Some(at)
        })
    }

    /// How much of the text it took, which is none if there is no fraction.
    fn fraction(&mut self) -> usize {
        let after = self.rest.strip_prefix(['.', ',']).unwrap_or_default();
        let (digits, rest) = after.split_at(after.bytes().take_while(u8::is_ascii_digit).count());
        if digits.is_empty() {
            return 0;
        }
        (self.nanosecond, self.rest) = (format!("{digits:0<9.9}").parse().unwrap_or(0), rest);
        1 + digits.len()
    }

    fn finish(self) -> Option<Time> {
        let mut date = Date::new(self.year, self.month.unwrap_or(1) as i8, self.day.unwrap_or(1) as i8).ok()?;
        if let Some(day) = self.day_of_year {
            date = date.with().day_of_year(day).build().ok()?;
        }
        let hour = match (self.is_afternoon, self.hour) {
            (Some(true), hour @ ..12) => hour + 12,
            (Some(false), 12) => 0,
            (_, hour) => hour,
        };
        let time = jiff::civil::Time::new(hour as i8, self.minute as i8, self.second as i8, self.nanosecond).ok()?;
        let offset = Offset::from_seconds(self.offset).ok().filter(|_| self.rest.is_empty())?;
        let zone = self.zone.unwrap_or(if offset.is_zero() { "UTC" } else { "" }).to_owned();
        Some(Time { at: offset.to_timestamp(date.to_datetime(time)).ok()?, offset, zone })
    }
}
