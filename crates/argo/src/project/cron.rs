//! Cron's five fields, as Argo CD reads them.

use jiff::ToSpan;
use jiff::civil::{Date, DateTime};

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
/// Two leap days can be eight years apart.
const HORIZON_DAYS: usize = 8 * 366;

pub struct Schedule {
    minutes: Field,
    hours: Field,
    days: Field,
    months: Field,
    weekdays: Field,
}

#[derive(Default)]
struct Field {
    bits: u64,
    is_star: bool,
}

impl Schedule {
    pub fn parse(text: &str) -> Result<Self, String> {
        let [minutes, hours, days, months, weekdays] = text.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err("it needs five fields, as in \"0 22 * * 1-5\"".to_owned());
        };
        let field = |text, what, low, high, names| {
            Field::parse(text, low, high, names).ok_or_else(|| format!("{text:?} is no {what} from {low} to {high}"))
        };
        Ok(Self {
            minutes: field(minutes, "minute", 0, 59, &[][..])?,
            hours: field(hours, "hour", 0, 23, &[])?,
            days: field(days, "day of the month", 1, 31, &[])?,
            months: field(months, "month", 1, 12, &MONTHS)?,
            weekdays: field(weekdays, "day of the week", 0, 6, &WEEKDAYS)?,
        })
    }

    /// The first time on the schedule that is later than `after`.
    pub fn next(&self, after: DateTime) -> Option<DateTime> {
        let dates = after.date().series(1.day()).take(HORIZON_DAYS);
        dates.filter(|date| self.falls_on(*date)).find_map(|date| {
            let first_hour = if date == after.date() { after.hour() } else { 0 };
            let hours = (first_hour..24).filter(|hour| self.hours.has(*hour));
            let times = hours.flat_map(|hour| (0..60).map(move |minute| (hour, minute)));
            (times.filter(|(_, minute)| self.minutes.has(*minute)))
                .map(|(hour, minute)| date.at(hour, minute, 0, 0))
                .find(|time| *time > after)
        })
    }

    fn falls_on(&self, date: Date) -> bool {
        let (day, weekday) = (self.days.has(date.day()), self.weekdays.has(date.weekday().to_sunday_zero_offset()));
        let is_either = !self.days.is_star && !self.weekdays.is_star;
        self.months.has(date.month()) && if is_either { day || weekday } else { day && weekday }
    }
}

impl Field {
    fn parse(text: &str, low: usize, high: usize, names: &[&str]) -> Option<Self> {
        let number = |word: &str| {
            let named = names.iter().position(|name| name.eq_ignore_ascii_case(word)).map(|index| index + low);
            named.or_else(|| word.parse().ok()).filter(|number| (low..=high).contains(number))
        };
        let mut field = Self::default();
        for part in text.split(',').filter(|part| !part.is_empty()) {
            let (range, step) = match part.split_once('/') {
                Some((range, step)) => (range, Some(step.parse::<usize>().ok().filter(|step| *step > 0)?)),
                None => (part, None),
            };
            let is_star = matches!(range, "*" | "?");
            let (first, last) = match range.split_once('-') {
                _ if is_star => (low, high),
                Some((first, last)) => (number(first)?, number(last)?),
                None => (number(range)?, if step.is_some() { high } else { number(range)? }),
            };
            if first > last {
                return None;
            }
            field.is_star |= is_star && step.is_none_or(|step| step == 1);
            field.bits |= (first..=last).step_by(step.unwrap_or(1)).fold(0, |bits, number| bits | 1 << number);
        }
        (field.bits != 0).then_some(field)
    }

    fn has(&self, number: i8) -> bool {
        self.bits >> number & 1 == 1
    }
}
