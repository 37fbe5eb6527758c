//! Where boxes and lines go. A parent is level with its first child, so that the app stays in the top corner.

pub const HEIGHT: usize = 44;
pub const MARGIN: usize = 16;
const PITCH: usize = 58;
const GAP: usize = 40;
const NARROW_WIDTH: usize = 360;
const INDENT: usize = 18;
/// Deeper rows are indented no further, which leaves room for their names.
const MOST_INDENTS: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Left to right, one column for each generation.
    Wide,
    /// One box under the other, for a phone.
    Narrow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub x: usize,
    pub y: usize,
    pub width: usize,
}

impl Place {
    pub fn right(self) -> usize {
        self.x + self.width
    }

    pub fn middle(self) -> usize {
        self.y + HEIGHT / 2
    }
}

/// Takes each row's parent, which must come before it, and the width that it would like.
pub fn arrange(rows: &[(Option<usize>, usize)], form: Form) -> Vec<Place> {
    let (mut depths, mut widths): (Vec<usize>, Vec<usize>) = (Vec::new(), Vec::new());
    for &(parent, width) in rows {
        let depth = parent.map_or(0, |parent| depths[parent] + 1);
        widths.resize(widths.len().max(depth + 1), 0);
        widths[depth] = widths[depth].max(width);
        depths.push(depth);
    }
    let lefts: Vec<usize> =
        widths.iter().scan(MARGIN, |x, width| Some(std::mem::replace(x, *x + width + GAP))).collect();
    let lines = lines(&depths);
    let place = |(index, depth): (usize, usize)| {
        let indent = MARGIN / 2 + depth.min(MOST_INDENTS) * INDENT;
        match form {
            Form::Wide => Place { x: lefts[depth], y: MARGIN + lines[index] * PITCH, width: widths[depth] },
            Form::Narrow => Place { x: indent, y: MARGIN + index * PITCH, width: NARROW_WIDTH - MARGIN - indent },
        }
    };
    depths.into_iter().enumerate().map(place).collect()
}

/// Each run of a row, its first child, that one's first child and so on takes the highest line that is free in all of
/// its columns. So a leaf sits right under its sibling, however many children that has.
fn lines(depths: &[usize]) -> Vec<usize> {
    let mut free = vec![0; depths.iter().max().map_or(0, |deepest| deepest + 1)];
    let mut lines = Vec::new();
    for run in depths.chunk_by(|above, below| above + 1 == *below) {
        let line = run.iter().map(|depth| free[*depth]).max().unwrap_or_default();
        run.iter().for_each(|depth| free[*depth] = line + 1);
        lines.resize(lines.len() + run.len(), line);
    }
    lines
}

/// The SVG path from a parent to a child that hangs under it.
pub fn branch(from: Place, to: Place, form: Form) -> String {
    let (start, end, x) = (from.middle(), to.middle(), to.x);
    match form {
        Form::Wide if start == end => format!("M{} {start}H{x}", from.right()),
        Form::Wide => format!("M{} {start}h12q8 0 8 8V{}q0 8 8 8H{x}", from.right(), end - 8),
        Form::Narrow => format!("M{} {}V{}q0 6 6 6H{x}", from.x + 7, from.y + HEIGHT - 4, end - 6),
    }
}

/// The SVG path from any other parent. It curves, so that it is not taken for a branch.
pub fn crossing(from: Place, to: Place) -> String {
    let (x, start, end) = (from.right(), from.middle(), to.middle());
    if to.x > x {
        return format!("M{x} {start}C{} {start} {} {end} {} {end}", x + GAP, to.x - GAP, to.x);
    }
    let bend = x.max(to.right()) + MARGIN + 4;
    format!("M{x} {start}C{bend} {start} {bend} {end} {} {end}", to.right())
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROWS: [(Option<usize>, usize); 6] =
        [(None, 100), (Some(0), 150), (Some(1), 120), (Some(1), 200), (Some(0), 180), (Some(4), 90)];

    #[test]
    fn no_two_boxes_overlap() {
        for places in [Form::Wide, Form::Narrow].map(|form| arrange(&ROWS, form)) {
            for (index, a) in places.iter().enumerate() {
                let is_apart = |b: &Place| a.right() < b.x || b.right() < a.x || a.y.abs_diff(b.y) > HEIGHT;
                assert!(places[..index].iter().all(is_apart), "{places:?}");
            }
        }
    }

    #[test]
    fn a_generation_is_a_column_as_wide_as_its_widest_box() {
        let places = arrange(&ROWS, Form::Wide);
        assert_eq!((places[1].x, places[1].width), (places[4].x, 180));
        assert_eq!((places[0].y, places[4].y), (places[2].y, places[5].y));
    }

    #[test]
    fn a_leaf_tucks_in_beside_a_fan_and_a_parent_does_not() {
        assert_eq!(lines(&[0, 1, 2, 2, 2, 1, 1, 2]), [0, 0, 0, 1, 2, 1, 3, 3]);
    }

    #[test]
    fn a_long_chain_still_fits_a_phone() {
        let chain: Vec<_> = (0..50_usize).map(|index| (index.checked_sub(1), 200)).collect();
        assert!(arrange(&chain, Form::Narrow).iter().all(|place| place.right() < NARROW_WIDTH && place.width > 200));
    }
}
