//! Runs a compiled expression, and turns the paths that it gives into places that exist.

use jaq_core::data::JustLut;
use jaq_core::{Ctx, Vars};
use jaq_json::Val;
use jaq_std::ValT;

use super::Places;
use super::compile::Filter;

/// None if the expression fails on `document`. jaq's error is dropped, since it quotes values.
///
/// All paths are found before any is deleted, as in gojq. jaq's own `del` would shift later indices.
/// One difference remains: if the left side of `//` has several values, jaq keeps the null ones among them.
pub fn places(filter: &Filter, document: &Val) -> Option<Places> {
    let context = Ctx::<JustLut<Val>>::new(&filter.lut, Vars::new([]));
    let mut places = Places::new();
    for found in filter.id.paths((context, (document.clone(), Default::default()))) {
        let (_, path) = found.ok()?;
        let mut path: Vec<&Val> = path.iter().collect();
        path.reverse();
        places.extend(resolve(document, &path).unwrap_or_default());
    }
    Some(places)
}

/// One place, or several if `path` ends in a slice. None if there is nothing there.
fn resolve(document: &Val, path: &[&Val]) -> Option<Vec<Vec<String>>> {
    let (mut value, mut place) = (document, Vec::new());
    // After a slice, indices count within it.
    let mut window = None;
    for &step in path {
        match (value, step) {
            (Val::Obj(map), _) => {
                place.push(String::from_utf8(step.as_utf8_bytes()?.to_vec()).ok()?);
                value = map.get(step)?;
            }
            (Val::Arr(items), Val::Obj(slice)) => {
                let (start, end) = window.unwrap_or((0, items.len()));
                let bound = |name: &str, default| match slice.get(&Val::from(name.to_owned())) {
                    None | Some(Val::Null) => Some(default),
                    Some(index) => Some(offset(index, start, end)?.clamp(start as isize, end as isize) as usize),
                };
                let from = bound("start", start)?;
                window = Some((from, bound("end", end)?.max(from)));
            }
            (Val::Arr(items), _) => {
                let (start, end) = window.take().unwrap_or((0, items.len()));
                let index = usize::try_from(offset(step, start, end)?).ok().filter(|at| (start..end).contains(at))?;
                place.push(index.to_string());
                value = items.get(index)?;
            }
            _ => return None,
        }
    }
    Some(match window {
        Some((start, end)) => (start..end).map(|index| [place.as_slice(), &[index.to_string()]].concat()).collect(),
        None => vec![place],
    })
}

/// A negative index counts from the end.
fn offset(index: &Val, start: usize, end: usize) -> Option<isize> {
    let index = index.as_isize()?;
    Some(index.saturating_add_unsigned(if index < 0 { end } else { start }))
}
