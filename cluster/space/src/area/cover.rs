//! How much of some small windows an area covers. Where that is in any doubt, the answer is "part".

use geo::Coord;
use rstar::Envelope;

use super::shape::{NOISE_DEGREES, Side};
use super::{Area, Bounds, Form, Shape, bounds_of, distance_m, sphere};

/// Far more than the rounding of a distance, and than the slack that a circle's border is given.
const DOUBT_M: f64 = 0.001;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cover {
    Nothing,
    Part,
    All,
}

impl Area {
    /// For each of `windows`, which all lie `within`, how one of the [`Area::pieces`] covers it.
    ///
    /// It adds the number of edges that it looked at to `edges`.
    pub(crate) fn piece_cover<const N: usize>(
        &self,
        piece: usize,
        within: Bounds,
        windows: &[Bounds; N],
        edges: &mut usize,
    ) -> [Cover; N] {
        match self.form() {
            Form::Circle { centre, radius_m } => windows.map(|window| circle_cover(centre.coord(), *radius_m, window)),
            Form::Polygons(shapes) => shape_cover(&shapes[piece], within, windows, edges),
        }
    }
}

fn circle_cover(centre: Coord, radius_m: f64, window: Bounds) -> Cover {
    let (apart, reach) = (distance_m(centre, window.center().into()), sphere::reach_m(window) + DOUBT_M);
    match apart - radius_m {
        beyond if beyond > reach => Cover::Nothing,
        beyond if beyond < -reach => Cover::All,
        _ => Cover::Part,
    }
}

/// A window that no edge enters is all on the same side as its middle.
fn shape_cover<const N: usize>(shape: &Shape, within: Bounds, windows: &[Bounds; N], edges: &mut usize) -> [Cover; N] {
    let mut is_entered = [false; N];
    shape.edges_near(within, |edge| {
        *edges += 1;
        let bounds = bounds_of(&edge);
        for (is_entered, window) in is_entered.iter_mut().zip(windows) {
            *is_entered = *is_entered || (bounds.intersects(window) && line_may_enter(edge, window));
        }
    });
    std::array::from_fn(|at| {
        if is_entered[at] {
            return Cover::Part;
        }
        let middle = windows[at].center().into();
        *edges += shape.edges_tested_at(middle) / N;
        if shape.side(middle) == Side::Outside { Cover::Nothing } else { Cover::All }
    })
}

/// False only if the window lies well to one side of the line through an edge.
fn line_may_enter([a, b]: [Coord; 2], window: &Bounds) -> bool {
    let ([x, y], [east, north], along) = (window.center(), window.upper(), b - a);
    let reach = along.x.abs() * (north - y + NOISE_DEGREES) + along.y.abs() * (east - x + NOISE_DEGREES);
    (along.x * (y - a.y) - along.y * (x - a.x)).abs() <= reach
}
