//! Times that a template is given or spells out. The local zone is UTC, as in Argo CD's image.

use std::rc::Rc;

use super::numbers::saturated;
use super::refused::CLOCK;
use super::{Call, Func};
use crate::go::time::{Time, duration};
use crate::go::value::{IntType, Value};
use crate::{Error, Result, fail};

const HTML: &str = "2006-01-02";
const NOT_A_DURATION: &str = "argument 1 is not a duration, such as `-1h30m`";

pub const FUNCS: &[Func] = &[
    Func("date", "sa", |it| format(it, &in_zone(it, 1, "UTC")?, it.str(0))),
    Func("dateInZone date_in_zone", "sas", |it| format(it, &in_zone(it, 1, it.str(2))?, it.str(0))),
    Func("htmlDate", "a", |it| format(it, &in_zone(it, 0, "UTC")?, HTML)),
    Func("htmlDateInZone", "as", |it| format(it, &in_zone(it, 0, it.str(1))?, HTML)),
    Func("toDate", "ss", |it| make(it, parse(it)?.map_or_else(Time::zero, Ok)?)),
    Func("mustToDate", "ss", |it| make(it, parse(it)?.ok_or_else(|| Error::new("the text does not fit the layout"))?)),
    Func("dateModify date_modify", "st", |it| make(it, time(it, 1)?.plus(duration::parse(it.str(0)).unwrap_or(0))?)),
    Func("mustDateModify must_date_modify", "st", |it| {
        make(it, time(it, 1)?.plus(duration::parse(it.str(0)).ok_or_else(|| Error::new(NOT_A_DURATION))?)?)
    }),
    Func("unixEpoch", "t", |it| it.text(time(it, 0)?.seconds().to_string())),
    Func("duration", "a", |it| it.text(duration::show(amount(it, saturated).wrapping_mul(duration::SECOND)))),
    Func("durationRound", "a", |it| match it.any(0) {
        Value::Time(_) => fail(CLOCK),
        _ => it.text(duration::roughly(amount(it, |text| duration::parse(text).unwrap_or(0)))),
    }),
];

pub const METHODS: &[Func] = &[
    Func("Format", "ts", |it| format(it, time(it, 0)?, it.str(1))),
    Func("String", "t", |it| it.text(it.show(it.any(0))?)),
    Func("UTC", "t", |it| make(it, time(it, 0)?.in_zone("UTC"))),
    Func("Unix", "t", |it| Ok(Value::int64(time(it, 0)?.seconds()))),
    Func("Year", "t", |it| Ok(Value::int(time(it, 0)?.civil().year().into()))),
    Func("YearDay", "t", |it| Ok(Value::int(time(it, 0)?.civil().day_of_year().into()))),
    Func("Day", "t", |it| Ok(Value::int(time(it, 0)?.civil().day().into()))),
    Func("Hour", "t", |it| Ok(Value::int(time(it, 0)?.civil().hour().into()))),
    Func("Minute", "t", |it| Ok(Value::int(time(it, 0)?.civil().minute().into()))),
    Func("Second", "t", |it| Ok(Value::int(time(it, 0)?.civil().second().into()))),
    Func("IsZero", "t", |it| Ok(Value::Bool(time(it, 0)?.at == Time::zero()?.at))),
    Func("Before", "tt", |it| Ok(Value::Bool(time(it, 0)?.at < time(it, 1)?.at))),
    Func("After", "tt", |it| Ok(Value::Bool(time(it, 0)?.at > time(it, 1)?.at))),
    Func("Equal", "tt", |it| Ok(Value::Bool(time(it, 0)?.at == time(it, 1)?.at))),
];

fn make(call: &Call, time: Time) -> Result<Value> {
    call.budget.allocate(128).map(|()| Value::Time(Rc::new(time)))
}

fn time<'a>(call: &'a Call, at: usize) -> Result<&'a Time> {
    if let Value::Time(time) = call.any(at) { Ok(time) } else { fail("it takes a time") }
}

/// Sprig takes anything but a time or whole seconds for the present moment.
fn in_zone(call: &Call, at: usize, zone: &str) -> Result<Time> {
    call.budget.step(if zone == "UTC" { 1 } else { 1000 })?;
    match call.any(at) {
        Value::Time(time) => Ok(time.in_zone(zone)),
        Value::Int(seconds, IntType::Int | IntType::Int64) => Ok(Time::of_seconds(*seconds)?.in_zone(zone)),
        other => fail(format!("a {} is no time; convert it with `toDate`, or seconds with `int`", other.type_name())),
    }
}

fn format(call: &Call, time: &Time, layout: &str) -> Result<Value> {
    call.budget.step(4 * layout.len())?;
    call.text(time.format(layout))
}

fn parse(call: &Call) -> Result<Option<Time>> {
    call.budget.step(4 * call.str(0).len()).map(|()| Time::parse(call.str(0), call.str(1)))
}

/// To Sprig an int, unlike an int64, is no length of time.
fn amount(call: &Call, parse: fn(&str) -> i64) -> i64 {
    match call.any(0) {
        Value::Text(text) => parse(text),
        Value::Int(number, IntType::Int64) => *number,
        _ => 0,
    }
}
