//! Made-up people, who stroll to a nearby point, sometimes stand there for a few minutes, and stroll on.

use anyhow::{Context, ensure};
use fastrand::Rng;
use serde_json::{Value, json};
use wardroom_space::{Atlas, NoFiles, Point, RoomIx, lies_under};

use super::Step;
use crate::cli::output::{each, text};

const STEP_MS: u64 = 1000;
const STROLL_MAX_M: f64 = 300.0;
const STAND_MAX_S: u32 = 180;
/// Each fix is off by up to this much, as a phone's is.
const JITTER_M: f64 = 4.0;
const TRIES: usize = 200;

struct Walker {
    at: Point,
    goal: Point,
    stands_s: u32,
}

/// Each walker's position in turn, second by second, without end.
pub(super) struct Walkers {
    /// The areas that they keep to, each as a community.
    ground: Atlas,
    walkers: Vec<Walker>,
    speed: f64,
    chance: Rng,
    steps: usize,
}

/// The areas at or under `path`, or those of its community if it is a room that has none.
fn areas<'a>(map: &'a Value, path: &str) -> anyhow::Result<Vec<&'a Value>> {
    let under = path.trim_matches('/');
    let is_under = |feature: &&Value| lies_under(text(&feature["properties"], "path"), under);
    let places: Vec<_> = each(map, "features").filter(is_under).collect();
    ensure!(!places.is_empty(), "there is no place `{path}` within this key's reach");
    let found: Vec<_> = places.into_iter().map(|feature| &feature["geometry"]).filter(|it| !it.is_null()).collect();
    match under.rsplit_once('/') {
        Some((community, _)) if found.is_empty() && community.contains('/') => areas(map, community),
        _ => Some(found).filter(|found| !found.is_empty()).with_context(|| format!("`{path}` is not on the map")),
    }
}

impl Walkers {
    pub(super) fn new(map: &Value, path: &str, count: u32, speed: f64, seed: u64) -> anyhow::Result<Self> {
        let (mut areas, mut chance) = (areas(map, path)?, Rng::with_seed(seed));
        chance.shuffle(&mut areas);
        areas.truncate(count as usize);
        let communities: Vec<_> =
            areas.iter().zip(0..).map(|(area, n): (_, u32)| json!({ "id": format!("a{n}"), "area": area })).collect();
        let file = json!({ "network": "ground", "communities": communities }).to_string();
        let ground = Atlas::new(wardroom_space::load(file.as_bytes(), &NoFiles)?.network.into());
        let mut all = Self { ground, walkers: Vec::new(), speed, chance, steps: 0 };
        for community in (0..areas.len()).cycle().take(count as usize) {
            let inner = all.ground.inner_point(RoomIx { community, room: 0 }).context("an area has no inside")?;
            let at = all.near(inner, 3.0 * STROLL_MAX_M);
            all.walkers.push(Walker { at, goal: at, stands_s: 0 });
        }
        Ok(all)
    }

    /// A point on the ground within reach of one that is, and nearer with each try that misses.
    fn near(&mut self, from: Point, reach_m: f64) -> Point {
        let mut tries =
            (1..=TRIES).map(|n| from.moved(self.chance.f64() * 360.0, self.chance.f64().sqrt() * reach_m / n as f64));
        tries.find(|&point| self.ground.room_at(point, &|_| true).is_some()).unwrap_or(from)
    }
}

impl Iterator for Walkers {
    type Item = Step;

    fn next(&mut self) -> Option<Step> {
        let (index, second) = (self.steps % self.walkers.len(), self.steps / self.walkers.len());
        self.steps += 1;
        let Walker { mut at, mut goal, mut stands_s } = self.walkers[index];
        if stands_s > 0 {
            stands_s -= 1;
        } else if at == goal {
            goal = self.near(at, STROLL_MAX_M);
            stands_s = if self.chance.u8(..3) == 0 { self.chance.u32(..=STAND_MAX_S) } else { 0 };
        } else {
            at = at.towards(goal, self.speed * STEP_MS as f64 / 1000.0);
        }
        self.walkers[index] = Walker { at, goal, stands_s };
        let point = at.moved(self.chance.f64() * 360.0, self.chance.f64() * JITTER_M);
        Some(Step { at: second as u64 * STEP_MS, entity: format!("walker-{}", index + 1), point })
    }
}
