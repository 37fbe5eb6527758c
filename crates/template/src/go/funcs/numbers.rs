//! Arithmetic. As in Sprig, what is no number counts as 0, and whole numbers wrap around.

use num_bigint::{BigInt, Sign};

use super::{Call, Func};
use crate::go::literal;
use crate::go::value::{Holds, Value};
use crate::{Result, fail};

pub const FUNCS: &[Func] = &[
    Func("int", "a", |it| Ok(Value::int(to_int(it.any(0))))),
    Func("int64", "a", |it| Ok(Value::int64(to_int(it.any(0))))),
    Func("float64", "a", |it| Ok(Value::Float(to_float(it.any(0))))),
    Func("atoi", "s", |it| Ok(Value::int(saturated(it.str(0))))),
    Func("toDecimal", "a", |it| Ok(Value::int64(i64::from_str_radix(&it.show(it.any(0))?, 8).unwrap_or(0)))),
    Func("add1", "a", |it| Ok(Value::int64(to_int(it.any(0)).wrapping_add(1)))),
    Func("add", "a*", |it| whole(it, i64::wrapping_add)),
    Func("sub", "aa", |it| whole(it, i64::wrapping_sub)),
    Func("mul", "aa*", |it| whole(it, i64::wrapping_mul)),
    Func("div", "aa", |it| divide(it, i64::wrapping_div)),
    Func("mod", "aa", |it| divide(it, i64::wrapping_rem)),
    Func("max biggest", "aa*", |it| whole(it, i64::max)),
    Func("min", "aa*", |it| whole(it, i64::min)),
    Func("maxf", "aa*", |it| Ok(extreme(it, f64::max))),
    Func("minf", "aa*", |it| Ok(extreme(it, f64::min))),
    Func("add1f", "a", |it| exact(it, &[it.any(0).clone(), Value::int(1)], Decimal::plus)),
    Func("addf", "a*", |it| exact(it, &it.values, Decimal::plus)),
    Func("subf", "aa*", |it| exact(it, &it.values, |left, Decimal(digits, power)| left.plus(Decimal(-digits, power)))),
    Func("mulf", "aa*", |it| exact(it, &it.values, |left, right| Ok(Decimal(left.0 * right.0, left.1 + right.1)))),
    Func("divf", "aa*", |it| exact(it, &it.values, Decimal::over)),
    Func("floor", "a", |it| Ok(Value::Float(to_float(it.any(0)).floor()))),
    Func("ceil", "a", |it| Ok(Value::Float(to_float(it.any(0)).ceil()))),
    Func("round", "aif*", |it| {
        let (scale, up_from) = (10f64.powf(it.int(1) as f64), it.values.get(2).map_or(0.5, to_float));
        let scaled = scale * to_float(it.any(0));
        Ok(Value::Float(if scaled.fract() >= up_from { scaled.ceil() } else { scaled.floor() } / scale))
    }),
    Func("until", "i", |it| it.budget.list(Holds::Ints, count(0, it.int(0), it.int(0).signum()).map(Value::int))),
    Func("untilStep", "iii", |it| it.budget.list(Holds::Ints, count(it.int(0), it.int(1), it.int(2)).map(Value::int))),
    Func("seq", "i*", |it| {
        let (first, step, last) = match it.values.len() {
            1 => (1, None, it.int(0)),
            2 => (it.int(0), None, it.int(1)),
            3 => (it.int(0), Some(it.int(1)), it.int(2)),
            _ => return it.text(""),
        };
        let way = if last < first { -1 } else { 1 };
        it.join(count(first, last.saturating_add(way), step.unwrap_or(way)).map(|number| Ok(number.to_string())), " ")
    }),
];

pub fn to_int(value: &Value) -> i64 {
    match value {
        Value::Int(number, _) => *number,
        // What does not fit becomes the lowest number on x86-64.
        Value::Float(number) if number.is_nan() || number.abs() >= i64::MAX as f64 => i64::MIN,
        Value::Float(number) => *number as i64,
        Value::Bool(value) => (*value).into(),
        Value::Text(text) => {
            let whole = text.trim_end_matches('0').strip_suffix('.').filter(|_| text.ends_with('0'));
            literal::integer(whole.unwrap_or(text)).unwrap_or(0)
        }
        _ => 0,
    }
}

fn to_float(value: &Value) -> f64 {
    match value {
        Value::Float(number) => *number,
        Value::Text(text) if text.contains(|it: char| it.is_ascii_digit()) => literal::float(text).unwrap_or(0.0),
        // Such as `inf`.
        Value::Text(text) => text.parse().unwrap_or(0.0),
        _ => to_int(value) as f64,
    }
}

/// Go's `Atoi`, with its error left aside.
pub fn saturated(text: &str) -> i64 {
    text.parse().unwrap_or_else(|error: std::num::ParseIntError| match error.kind() {
        std::num::IntErrorKind::PosOverflow => i64::MAX,
        std::num::IntErrorKind::NegOverflow => i64::MIN,
        _ => 0,
    })
}

fn whole(call: &Call, operate: fn(i64, i64) -> i64) -> Result<Value> {
    Ok(Value::int64(call.values.iter().map(to_int).reduce(operate).unwrap_or(0)))
}

/// Unlike Rust, Go does not pass over a NaN.
fn extreme(call: &Call, choose: fn(f64, f64) -> f64) -> Value {
    let both = |left: f64, right: f64| if left.is_nan() || right.is_nan() { f64::NAN } else { choose(left, right) };
    Value::Float(call.values.iter().map(to_float).reduce(both).unwrap_or_default())
}

fn divide(call: &Call, operate: fn(i64, i64) -> i64) -> Result<Value> {
    if to_int(call.any(1)) == 0 { fail("division by zero") } else { whole(call, operate) }
}

/// Up to `stop` and without it; nothing if the step leads away.
fn count(start: i64, stop: i64, step: i64) -> impl Iterator<Item = i64> {
    let numbers = std::iter::successors(Some(start), move |number| number.checked_add(step));
    numbers.take_while(move |number| step != 0 && stop.cmp(number) == step.cmp(&0))
}

/// Sprig counts in decimals, so `addf 0.1 0.2` is 0.3. This is digits times a power of ten.
struct Decimal(BigInt, i64);

const PLACES_OF_A_QUOTIENT: i64 = 16;
const MAX_POWER: u64 = 2000;

impl Decimal {
    fn new(number: f64) -> Result<Self> {
        let text = format!("{number:e}");
        let parsed = text.split_once('e').and_then(|(digits, power)| {
            let places = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i64);
            Some(Self(digits.replace('.', "").parse::<i64>().ok()?.into(), power.parse::<i64>().ok()? - places))
        });
        parsed.map_or_else(|| fail("a number is not finite"), Ok)
    }

    /// The digits that it has at a power that is no higher than its own.
    fn at(&self, power: i64) -> BigInt {
        &self.0 * BigInt::from(10).pow((self.1 - power) as u32)
    }

    fn plus(self, other: Self) -> Result<Self> {
        let power = self.1.min(other.1);
        Ok(Self(self.at(power) + other.at(power), power))
    }

    fn over(self, other: Self) -> Result<Self> {
        if other.0.sign() == Sign::NoSign {
            return fail("division by zero");
        }
        let scaled = Self(self.0, self.1 + PLACES_OF_A_QUOTIENT);
        let power = scaled.1.min(other.1);
        let (above, below) = (scaled.at(power), other.at(power));
        // Halves round away from zero.
        let size = (above.magnitude() * 2u32 + below.magnitude()) / (below.magnitude() * 2u32);
        Ok(Self(BigInt::from_biguint(above.sign() * below.sign(), size), -PLACES_OF_A_QUOTIENT))
    }
}

fn exact(call: &Call, values: &[Value], operate: fn(Decimal, Decimal) -> Result<Decimal>) -> Result<Value> {
    let mut total = Decimal::new(values.first().map_or(0.0, to_float))?;
    for value in values.iter().skip(1) {
        total = operate(total, Decimal::new(to_float(value))?)?;
        if total.1.unsigned_abs() > MAX_POWER || total.0.bits() > 4 * MAX_POWER {
            return fail("the result has too many digits");
        }
        call.budget.step(10 + total.0.bits() as usize / 16)?;
    }
    Ok(Value::Float(format!("{}e{}", total.0, total.1).parse().unwrap_or(0.0)))
}
