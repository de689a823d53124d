//! A network at a glance: its map, and how busy each room is.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;
use wardroom_space::{Area, RoomIx};
use wardroom_state::{Load, Role};
use wardroom_tree::Layout;

use super::places::Extent;
use super::{Caller, Problem, Service, blocking};

/// A GeoJSON FeatureCollection.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Map")]
pub(crate) struct MapInfo<'a> {
    r#type: &'static str,
    network: &'a str,
    name: &'a str,
    version: u64,
    /// It rises with each version, and with each pop-up room that opens or closes.
    revision: u64,
    features: Vec<Feature<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct Feature<'a> {
    r#type: &'static str,
    properties: Place<'a>,
    /// None for a place that states no area of its own.
    geometry: Option<MultiPolygon>,
}

#[derive(Serialize, JsonSchema)]
struct MultiPolygon {
    r#type: &'static str,
    coordinates: Vec<Vec<Vec<[f64; 2]>>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "MapPlace")]
struct Place<'a> {
    /// `community` or `room`.
    kind: &'static str,
    path: String,
    name: &'a str,
    topics: &'a [String],
    audience: &'a [String],
    site: Option<[f64; 2]>,
    /// Whether it is a room that was made for a time, and is not in the file.
    pop_up: bool,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Activity")]
pub(crate) struct ActivityInfo {
    /// The network's.
    version: u64,
    /// Its map's.
    revision: u64,
    totals: Load,
    /// Those that have been used.
    rooms: Vec<RoomLoad>,
}

#[derive(Serialize, JsonSchema)]
struct RoomLoad {
    path: String,
    node: Option<String>,
    #[serde(flatten)]
    load: Load,
}

impl<'a> Feature<'a> {
    fn new(properties: Place<'a>, area: Option<&Area>) -> Self {
        let geometry = area.map(|area| MultiPolygon { r#type: "MultiPolygon", coordinates: area.coordinates() });
        Self { r#type: "Feature", properties, geometry }
    }
}

/// The rooms that the key may enter, each after its community.
fn map_of<'a>(layout: &'a Layout, caller: &Caller) -> MapInfo<'a> {
    let (network, mut features) = (layout.network(), Vec::new());
    for (at, community) in network.communities.iter().enumerate() {
        let rooms = (0..community.rooms.len()).map(|room| RoomIx { community: at, room });
        let mut rooms = rooms.filter(|&room| caller.may_enter(layout, room)).peekable();
        if rooms.peek().is_none() {
            continue;
        }
        let (path, name) = (format!("{}/{}", network.id, community.id), &community.name);
        let site = community.effective_site().map(|site| [site.lon(), site.lat()]);
        let place = Place { kind: "community", path, name, topics: &[], audience: &[], site, pop_up: false };
        features.push(Feature::new(place, community.area.as_ref()));
        features.extend(rooms.map(|ix| {
            let (path, room) = (layout.atlas().path(ix), layout.atlas().room(ix));
            let (name, topics, audience) = (&room.name, &room.topics, &room.audience);
            Feature::new(
                Place {
                    kind: "room",
                    path,
                    name,
                    topics,
                    audience,
                    site: None,
                    pop_up: layout.room_id(ix).number.is_pop_up(),
                },
                room.area.as_ref(),
            )
        }));
    }
    MapInfo {
        r#type: "FeatureCollection",
        network: &network.id,
        name: &network.name,
        version: layout.version(),
        revision: layout.revision(),
        features,
    }
}

impl Service {
    /// A network's revision, and its [`MapInfo`] as JSON.
    pub(crate) async fn map(&self, caller: Caller, network: &str) -> Result<(u64, String), Problem> {
        let layout = self.layout_named(&caller, Some(network)).await?;
        // A map can be large, and any key may ask for it.
        let _turn = self.drawing.lock().await;
        let (revision, json) = (layout.revision(), blocking(move || serde_json::to_string(&map_of(&layout, &caller))));
        Ok((revision, json.await?.map_err(Problem::internal)?))
    }

    pub(crate) async fn activity(
        &self,
        caller: &Caller,
        network: &str,
        path: Option<&str>,
    ) -> Result<ActivityInfo, Problem> {
        caller.require(Role::Member, "seeing how busy rooms are")?;
        let (layout, target) = self.target_in(caller, network, path).await?;
        let (view, caller) = (self.replica.view(), caller.clone());
        blocking(move || {
            let names: HashMap<_, _> =
                view.nodes()?.into_iter().map(|node| (node.member.id, node.member.name)).collect();
            let mut info = ActivityInfo {
                version: layout.version(),
                revision: layout.revision(),
                totals: Load::default(),
                rooms: Vec::new(),
            };
            for used in view.loads(layout.id()) {
                let (id, node, load) = used?;
                let shown = |&room: &RoomIx| caller.may_enter(&layout, room) && target.holds(&layout, id);
                let Some(room) = layout.find_room(id.number).filter(shown) else { continue };
                let node = node.and_then(|node| names.get(&node).cloned());
                info.totals += load;
                info.rooms.push(RoomLoad { path: layout.atlas().path(room), node, load });
            }
            Ok(info)
        })
        .await?
    }
}
