//! Routes one point at a time, as a node does for a request with no text. Naming the nearest community, which a node does
//! to explain a refusal, is timed apart.

use std::hint::black_box;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Context;
use serde_json::{Value, json};
use wardroom_space::{Atlas, Documents, Files, NoFiles, Place, Point, RoomIx};

const ROUNDS: usize = 5;

#[derive(clap::Args)]
pub(crate) struct Routes {
    /// A network file, whose maps have absolute paths
    network: PathBuf,
    /// Longitudes and latitudes in turn, as little-endian doubles
    points: PathBuf,
    /// Where to write each point's room's name, or an empty line
    answers: PathBuf,
}

struct Maps;

impl Files for Maps {
    fn read(&self, path: &str) -> Result<Vec<u8>, String> {
        std::fs::read(path).map_err(|error| error.to_string())
    }

    fn documents(&self, path: &str) -> Result<Documents, String> {
        NoFiles.documents(path)
    }
}

fn route(atlas: &Atlas, [lon, lat]: [f64; 2]) -> Option<RoomIx> {
    let place = Place::Point(Point::new(lon, lat).ok()?);
    let shortlist = atlas.shortlist_at(place, black_box(&|_| true), 0).ok()?;
    Some(shortlist.choose(shortlist.match_keywords("")).ok()?.room)
}

impl Routes {
    pub(crate) fn run(self) -> anyhow::Result<Value> {
        let network = wardroom_space::load(&std::fs::read(&self.network)?, &Maps)?.network;
        let began = Instant::now();
        let (atlas, index_s) = (Atlas::new(network.into()), began.elapsed().as_secs_f64());
        let bytes = std::fs::read(&self.points)?;
        let points: Vec<_> = bytes.as_chunks().0.as_chunks().0.iter().map(|it| it.map(f64::from_le_bytes)).collect();

        let (mut rooms, mut rates) = (Vec::with_capacity(points.len()), Vec::new());
        for _ in 0..ROUNDS {
            rooms.clear();
            let began = Instant::now();
            rooms.extend(points.iter().map(|&point| route(&atlas, black_box(point))));
            rates.push(black_box(&rooms).len() as f64 / began.elapsed().as_secs_f64());
        }
        rates.sort_by(f64::total_cmp);
        let name = |room: &Option<RoomIx>| room.map_or("", |room| &atlas.room(room).name);
        std::fs::write(&self.answers, rooms.iter().flat_map(|room| [name(room), "\n"]).collect::<String>())?;

        let outside = points.iter().zip(&rooms).filter(|(_, room)| room.is_none()).take(20_000);
        let (began, mut named) = (Instant::now(), 0);
        for (&[lon, lat], _) in outside {
            black_box(atlas.nearest(Point::new(lon, lat)?, &|_| true).context("no community is nearest")?);
            named += 1;
        }
        let nearest_us = (named > 0).then(|| began.elapsed().as_secs_f64() * 1e6 / f64::from(named));
        Ok(json!({ "per_s": rates[ROUNDS / 2], "index_s": index_s, "nearest_us": nearest_us }))
    }
}
