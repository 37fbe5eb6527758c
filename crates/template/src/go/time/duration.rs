//! Go's durations, in nanoseconds.

pub const SECOND: i64 = 1_000_000_000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

/// Such as `-1h30m` or `1.5s`.
pub fn parse(text: &str) -> Option<i64> {
    let mut rest = Some(text.strip_prefix(['+', '-']).unwrap_or(text)).filter(|rest| !rest.is_empty())?;
    let is_numeric = |it: char| it.is_ascii_digit() || it == '.';
    let mut total: i64 = 0;
    while !rest.is_empty() && text.trim_start_matches(['+', '-']) != "0" {
        let (number, after) = rest.split_at(rest.find(|it| !is_numeric(it))?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let unit = match unit {
            "ns" => 1,
            "us" | "µs" | "μs" => 1000,
            "ms" => 1_000_000,
            "s" => SECOND,
            "m" => MINUTE,
            "h" => HOUR,
            _ => return None,
        };
        number.parse::<f64>().ok()?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let part = format!("{fraction:0<18.18}").parse::<i128>().ok()? * i128::from(unit) / 10i128.pow(18);
        let whole = format!("0{whole}").parse::<i64>().ok()?.checked_mul(unit)?;
        (total, rest) = (total.checked_add(whole)?.checked_add(part as i64)?, after);
    }
    Some(if text.starts_with('-') { -total } else { total })
}

/// Such as `1h0m5s`. What is less than a second is left out.
pub fn show(duration: i64) -> String {
    let sign = if duration < 0 { "-" } else { "" };
    match [duration / HOUR, duration / MINUTE % 60, duration / SECOND % 60].map(i64::abs) {
        [0, 0, seconds] => format!("{sign}{seconds}s"),
        [0, minutes, seconds] => format!("{sign}{minutes}m{seconds}s"),
        [hours, minutes, seconds] => format!("{sign}{hours}h{minutes}m{seconds}s"),
    }
}

/// In the largest unit of which there is more than one.
pub fn roughly(duration: i64) -> String {
    let units = [(365 * DAY, "y"), (30 * DAY, "mo"), (DAY, "d"), (HOUR, "h"), (MINUTE, "m"), (SECOND, "s")];
    let size = duration.saturating_abs();
    let largest = units.into_iter().find(|(unit, _)| size > *unit);
    largest.map_or_else(|| "0s".to_owned(), |(unit, name)| format!("{}{name}", size / unit))
}
