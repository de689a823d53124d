//! Says which pieces cover a point, mostly with no geometry at all.
//!
//! The map is cut into 16 cells, and so is each cell that a border runs through, for as long as an allowance lasts. A cell
//! lists the pieces that cover all of it, and those that cover a part, which are then tested exactly. So the allowance
//! decides only the speed, and keeps the time and memory of building in step with the map.

use std::collections::{HashMap, VecDeque};

use rstar::{AABB, Envelope};
use smallvec::SmallVec;

use super::atlas::Piece;
use crate::Point;
use crate::area::{Bounds, Cover, padded};

/// A position has this many bits each way, and each cut takes two of them.
const BITS: u32 = 30;
const PARTS: usize = 16;
/// The most cuts that one look at a table passes over. It then has 65,536 cells.
const TABLE_CUTS_MAX: u32 = 4;
/// A cell is judged with this margin, which is far more than the rounding of a point's position.
const MARGIN_DEGREES: f64 = 1e-10;
/// A cell with more borders than this is crowded, and is cut from an allowance of its own.
const BORDERS_FEW: usize = 6;
/// A map with more vertices than this gets no more cuts for them, so that its index stays small.
const VERTICES_ALLOWED_FOR: usize = 150_000;
/// Cutting also stops once this many edges have been looked at, and 16 for each vertex, as with a shape like a comb.
const EDGES_MAX: usize = 4_000_000;
/// An R-tree is quicker than a list that is longer than this.
const LISTED_MAX: usize = 24;

/// The place of its parts in [`Grid::parts`] if it is cut, and else that of its list in [`Grid::lists`].
#[derive(Clone, Copy)]
struct Cell(u32);

impl Cell {
    const CUT: u32 = 1 << 31;

    fn parts(self) -> Option<usize> {
        self.0.checked_sub(Self::CUT).map(|at| at as usize)
    }
}

/// A piece's index, and in the last bit whether it covers all of the cell.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Listed(u32);

impl Listed {
    fn new(piece: usize, covers_all: bool) -> Self {
        Self((piece as u32) << 1 | u32::from(covers_all))
    }

    pub(super) fn piece(self) -> usize {
        (self.0 >> 1) as usize
    }

    pub(super) fn covers_all(self) -> bool {
        self.0 & 1 == 1
    }
}

type List = SmallVec<[Listed; 4]>;

pub(super) struct Grid {
    bounds: Bounds,
    per_degree: [f64; 2],
    /// The cells after `table_cuts` cuts, row by row.
    table: Vec<Cell>,
    table_cuts: u32,
    parts: Vec<[Cell; PARTS]>,
    /// Each list after its length. Cells with equal lists share one.
    lists: Vec<Listed>,
}

/// A cell that is to be cut: where it is kept, its south-western position, and how many cuts made it.
struct Pending {
    home: Option<(usize, usize)>,
    corner: [u32; 2],
    cuts: u32,
}

/// Which of a cell's parts holds a position, after this many cuts.
fn part_at([x, y]: [u32; 2], cuts: u32) -> usize {
    let shift = BITS - 2 * cuts - 2;
    ((y >> shift & 3) << 2 | x >> shift & 3) as usize
}

impl Grid {
    pub(super) fn new(pieces: &[Piece]) -> Self {
        let bounds = pieces.iter().map(|piece| piece.bounds).reduce(|all, piece| all.merged(&piece));
        let bounds = padded(bounds.unwrap_or(AABB::from_point([0.0; 2])), MARGIN_DEGREES);
        let per_degree = [0, 1].map(|axis| f64::from(1 << BITS) / (bounds.upper()[axis] - bounds.lower()[axis]));
        let mut grid =
            Self { bounds, per_degree, table: Vec::new(), table_cuts: 0, parts: Vec::new(), lists: Vec::new() };
        let whole = grid.cut_all(pieces);
        grid.table_cuts = TABLE_CUTS_MAX.min((grid.parts.len() * PARTS).max(1).ilog2() / 4);
        let (side, shift) = (1 << (2 * grid.table_cuts), BITS - 2 * grid.table_cuts);
        let corners = (0..side).flat_map(|y| (0..side).map(move |x| [x << shift, y << shift]));
        grid.table = corners.map(|corner| grid.descend(whole, corner, 0..grid.table_cuts)).collect();
        grid.parts.shrink_to_fit();
        grid.lists.shrink_to_fit();
        grid
    }

    /// Cuts the large cells first, and returns the one that is the whole map.
    fn cut_all(&mut self, pieces: &[Piece]) -> Cell {
        let vertices: usize = pieces.iter().filter(|it| it.piece == 0).map(|it| it.area.vertices()).sum();
        // In borders of cells that are cut: for those with few, and for the crowded.
        let mut allowances = [512 + 2 * pieces.len() + vertices.min(VERTICES_ALLOWED_FOR), 12 * pieces.len()];
        let (mut known, mut edges) = (HashMap::new(), 0);
        let mut whole = self.keep((0..pieces.len()).map(|piece| Listed::new(piece, false)).collect(), &mut known);
        let mut pending = VecDeque::from([Pending { home: None, corner: [0; 2], cuts: 0 }]);
        while let Some(Pending { home, corner, cuts }) = pending.pop_front()
            && edges < EDGES_MAX + 16 * vertices
        {
            let side = 1 << (BITS - 2 * cuts - 2);
            let corners = std::array::from_fn(|part| {
                [corner[0] + side * (part as u32 % 4), corner[1] + side * (part as u32 / 4)]
            });
            let cell = home.map_or(whole, |(at, part)| self.parts[at][part]);
            let lists = divide(self.list(cell), pieces, &corners.map(|corner| self.window(corner, side)), &mut edges);
            let (at, mut parts) = (self.parts.len(), [cell; PARTS]);
            for (part, list) in lists.into_iter().enumerate() {
                let borders = list.iter().filter(|it| !it.covers_all()).count();
                let allowance = &mut allowances[usize::from(borders > BORDERS_FEW)];
                if (1..=*allowance).contains(&borders) && list.len() - borders <= LISTED_MAX && side > 1 {
                    *allowance -= borders;
                    pending.push_back(Pending { home: Some((at, part)), corner: corners[part], cuts: cuts + 1 });
                }
                parts[part] = self.keep(list, &mut known);
            }
            self.parts.push(parts);
            *home.map_or(&mut whole, |(at, part)| &mut self.parts[at][part]) = Cell(Cell::CUT | at as u32);
        }
        whole
    }

    fn keep(&mut self, list: List, known: &mut HashMap<List, Cell>) -> Cell {
        *known.entry(list).or_insert_with_key(|list| {
            let cell = Cell(self.lists.len() as u32);
            self.lists.push(Listed(list.len() as u32));
            self.lists.extend_from_slice(list);
            cell
        })
    }

    fn window(&self, corner: [u32; 2], side: u32) -> Bounds {
        let degrees =
            |by| [0, 1].map(|axis| self.bounds.lower()[axis] + f64::from(corner[axis] + by) / self.per_degree[axis]);
        padded(AABB::from_corners(degrees(0), degrees(side)), MARGIN_DEGREES)
    }

    #[inline]
    fn list(&self, cell: Cell) -> &[Listed] {
        let at = cell.0 as usize;
        &self.lists[at + 1..][..self.lists[at].0 as usize]
    }

    #[inline]
    fn descend(&self, mut cell: Cell, position: [u32; 2], cuts: std::ops::Range<u32>) -> Cell {
        for cuts in cuts {
            let Some(parts) = cell.parts() else { break };
            cell = self.parts[parts][part_at(position, cuts)];
        }
        cell
    }

    /// The pieces that may cover a point, in order; none if they are too many, or the point has other names.
    #[inline(always)]
    pub(super) fn near(&self, point: Point) -> Option<&[Listed]> {
        let degrees = [point.lon(), point.lat()];
        if point.has_other_names() {
            return None;
        }
        if !self.bounds.contains_point(&degrees) {
            return Some(&[]);
        }
        let steps = |axis: usize| ((degrees[axis] - self.bounds.lower()[axis]) * self.per_degree[axis]) as u32;
        let ([x, y], shift) = ([0, 1].map(|axis| steps(axis).min((1 << BITS) - 1)), BITS - 2 * self.table_cuts);
        let cell = self.table[((y >> shift) << (2 * self.table_cuts) | x >> shift) as usize];
        Some(self.list(self.descend(cell, [x, y], self.table_cuts..BITS / 2))).filter(|list| list.len() <= LISTED_MAX)
    }
}

/// The lists of a cell's parts.
fn divide(list: &[Listed], pieces: &[Piece], windows: &[Bounds; PARTS], edges: &mut usize) -> [List; PARTS] {
    let (within, mut lists) = (windows[0].merged(&windows[PARTS - 1]), <[List; PARTS]>::default());
    for listed in list {
        let Piece { area, piece, bounds, .. } = &pieces[listed.piece()];
        let covers = match listed.covers_all() {
            true => [Cover::All; PARTS],
            false => area.piece_cover(*piece as usize, within, windows, edges),
        };
        for ((list, cover), window) in lists.iter_mut().zip(covers).zip(windows) {
            if cover != Cover::Nothing && bounds.intersects(window) {
                list.push(Listed::new(listed.piece(), cover == Cover::All));
            }
        }
    }
    lists
}
