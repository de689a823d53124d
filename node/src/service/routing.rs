//! Takes a request from what it says about its place to one room. No language model is involved.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wardroom_models::ModelError;
use wardroom_space::{Embeddings, LOBBY, Level, Nearest, NoRoute, Place, Point, RoomIx, Shortlist, TopicMatch};
use wardroom_state::{Arrival, Origin};
use wardroom_telemetry::metrics::METRICS;
use wardroom_telemetry::{Span, Trace};
use wardroom_tree::Layout;

use super::places::only;
use super::rehearsals::RehearsalRequest;
use super::{Caller, Problem, Service};

/// How long a request waits for the embedding model. Its first download goes on in the background.
const MEANING_PATIENCE: Duration = Duration::from_secs(15);
/// How many of a transcript's latest messages may take it out of a lobby.
const MATCHED_MAX: usize = 16;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Location {
    /// Longitude, in degrees east.
    #[schemars(range(min = -180, max = 180))]
    pub(crate) lon: f64,
    /// Latitude, in degrees north.
    #[schemars(range(min = -90, max = 90))]
    pub(crate) lat: f64,
}

impl Location {
    pub(super) fn point(self) -> Result<Point, Problem> {
        Point::new(self.lon, self.lat).map_err(Problem::invalid)
    }
}

/// What a request says about its place.
#[derive(Clone, Copy, Default)]
pub(crate) struct Where<'a> {
    pub(crate) room: Option<&'a str>,
    pub(crate) location: Option<Location>,
    pub(crate) network: Option<&'a str>,
    /// Stands for that entity's last position.
    pub(crate) entity: Option<&'a str>,
}

impl Where<'_> {
    pub(super) fn point(&self) -> Result<Option<Point>, Problem> {
        self.location.map(Location::point).transpose()
    }
}

/// Where a request landed.
pub(super) struct Landing {
    pub(super) layout: Arc<Layout>,
    pub(super) room: RoomIx,
    pub(super) reason: String,
    /// Set if that is a lobby, for want of a better room.
    pub(super) arrival: Option<Arrival>,
}

impl Landing {
    /// In a room that was given, and not chosen.
    pub(super) fn in_room(layout: Arc<Layout>, room: RoomIx, reason: &str) -> Self {
        Self { layout, room, reason: reason.into(), arrival: None }
    }

    /// Where and for whom work that landed here runs.
    pub(super) fn origin(
        &self,
        caller: &Caller,
        agent: Option<&str>,
        rehearsal: Option<RehearsalRequest>,
    ) -> Result<Origin, Problem> {
        let trace = Trace::current();
        Ok(Origin {
            room: self.layout.room_id(self.room),
            path: self.layout.atlas().path(self.room),
            agent: caller.agent(&self.layout, self.room, agent)?,
            key: caller.key,
            owner: caller.owner(),
            conversation: None,
            traceparent: trace.traceparent(),
            tracestate: trace.tracestate(),
            rehearsal: rehearsal.map(|rehearsal| rehearsal.check(caller, &self.layout)).transpose()?,
        })
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Route")]
pub(crate) struct RouteInfo {
    pub(crate) path: String,
    community: Named,
    room: Named,
    pub(crate) reason: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Named {
    id: String,
    name: String,
}

/// Finds a request's room, in a span that says which.
pub(super) async fn routed(find: impl Future<Output = Result<Landing, Problem>>) -> Result<Landing, Problem> {
    let (span, _timer) = (Span::start("route"), METRICS.route_time.start_timer());
    let landing = span.run(find).await.inspect_err(|problem| span.fail(problem.code.clone(), &problem.detail))?;
    span.set("wardroom.routed_to", landing.layout.atlas().path(landing.room));
    // It may name a word of the message.
    span.set_content("wardroom.reason", || landing.reason.clone());
    Ok(landing)
}

impl Service {
    pub(crate) async fn route(&self, caller: &Caller, place: Where<'_>, text: &str) -> Result<RouteInfo, Problem> {
        let Landing { layout, room: ix, reason, .. } = self.land(caller, place, text).await?;
        let (community, room) = (layout.atlas().community(ix.community), layout.atlas().room(ix));
        Ok(RouteInfo {
            path: layout.atlas().path(ix),
            community: Named { id: community.id.clone(), name: community.name.clone() },
            room: Named { id: room.id.clone(), name: room.name.clone() },
            reason,
        })
    }

    pub(super) async fn land(&self, caller: &Caller, asked: Where<'_>, text: &str) -> Result<Landing, Problem> {
        routed(self.find_landing(caller, asked, text)).await
    }

    /// The room that a conversation would be in after these messages: that of the first, unless it is a lobby and a
    /// later one matches a topic.
    pub(super) async fn land_after(
        &self,
        caller: &Caller,
        asked: Where<'_>,
        said: &[&str],
    ) -> Result<Landing, Problem> {
        routed(async {
            let first = self.find_landing(caller, asked, said.first().unwrap_or(&"")).await?;
            let Some(arrival) = first.arrival else { return Ok(first) };
            for text in said.iter().skip(said.len().saturating_sub(MATCHED_MAX).max(1)) {
                if let Some(landing) = self.move_on(caller, &first, arrival, text).await {
                    return Ok(landing);
                }
            }
            Ok(first)
        })
        .await
    }

    async fn find_landing(&self, caller: &Caller, asked: Where<'_>, text: &str) -> Result<Landing, Problem> {
        let point = asked.point()?;
        if let Some(entity) = asked.entity {
            return Box::pin(self.land_with(caller, entity, asked, text)).await;
        }
        let anywhere = point.map_or(Place::Anywhere, Place::Point);
        let (layout, place) = match (asked.room.filter(|path| !path.is_empty()), asked.network, point) {
            (Some(path), network, _) => {
                let (layout, target) = self.locate(caller, path).await?;
                if let Some(other) = network.filter(|name| *name != layout.network().id) {
                    return Err(Problem::invalid(format!("`{path}` is not in the network `{other}`")));
                }
                match target {
                    Level::Room(room) => {
                        return Ok(Landing::in_room(layout, room, "The request names this room."));
                    }
                    Level::Community(community) => (layout, Place::Community(community)),
                    Level::Network => (layout, anywhere),
                }
            }
            (None, None, Some(point)) => (self.network_at(caller, point).await?, anywhere),
            (None, network, _) => (self.layout_named(caller, network).await?, anywhere),
        };
        self.choose_room(caller, layout, place, text).await.map(|(landing, _)| landing)
    }

    /// Lands where an entity was last seen or, if only its room is known, in that.
    async fn land_with(&self, caller: &Caller, entity: &str, asked: Where<'_>, text: &str) -> Result<Landing, Problem> {
        if asked.location.is_some() || asked.room.is_some_and(|path| !path.is_empty()) {
            return Err(Problem::invalid("`entity` stands in place of `location` and `room`; give only one"));
        }
        let layout = self.layout_named(caller, asked.network).await?;
        let seen = self.find_entity(caller, &layout, entity).await?;
        match seen.point {
            Some(point) => Ok(self.choose_room(caller, layout, Place::Point(point), text).await?.0),
            None => self.find_landing(caller, Where { room: seen.room.as_deref(), ..Where::default() }, text).await,
        }
    }

    /// The room whose topic a message matches, for a conversation that routing left in a `lobby`.
    pub(super) async fn move_on(
        &self,
        caller: &Caller,
        lobby: &Landing,
        arrival: Arrival,
        text: &str,
    ) -> Option<Landing> {
        let place = arrival.point.map_or(Place::Community(lobby.room.community), Place::Point);
        let (landing, is_by_topic) = self.choose_room(caller, Arc::clone(&lobby.layout), place, text).await.ok()?;
        (is_by_topic && landing.room != lobby.room).then_some(landing)
    }

    /// Also returns whether a topic decided.
    async fn choose_room(
        &self,
        caller: &Caller,
        layout: Arc<Layout>,
        place: Place,
        text: &str,
    ) -> Result<(Landing, bool), Problem> {
        let refuse = |why| no_route(why, caller, std::slice::from_ref(&layout), place);
        let shortlist =
            layout.atlas().shortlist_at(place, &|room| caller.may_enter(&layout, room), wardroom_raft::now().0);
        let shortlist = shortlist.map_err(refuse)?;
        let mut caveat = "";
        let mut matched = shortlist.match_keywords(text);
        // The thresholds for meaning are the embedded model's. Under a server's model they would move people at random.
        if matched.is_none() && layout.network().embeddings == Embeddings::Embedded && !text.trim().is_empty() {
            match self.match_meaning(&shortlist, text).await {
                Ok(by_meaning) => matched = by_meaning,
                // A less apt room is better than no answer, so long as the reply says so.
                Err(error) => {
                    tracing::warn!(%error, "the embedding model is unavailable, so topics match by keyword only");
                    caveat = " Topics were matched by keyword only, because the embedding model is unavailable.";
                }
            }
        }
        let is_by_topic = matched.is_some();
        let route = shortlist.choose(matched).map_err(refuse)?;
        let (room, reason) = (route.room, format!("{}{caveat}", route.reason));
        let point =
            if let (Place::Point(point), true) = (place, shortlist.covers_point()) { Some(point) } else { None };
        drop(shortlist);
        let arrival = (layout.atlas().room(room).id == LOBBY).then_some(Arrival { point });
        Ok((Landing { layout, room, reason, arrival }, is_by_topic))
    }

    async fn match_meaning(&self, shortlist: &Shortlist<'_>, text: &str) -> Result<Option<TopicMatch>, ModelError> {
        let (rooms, topics): (Vec<_>, Vec<_>) = shortlist.topical().unzip();
        if rooms.is_empty() {
            return Ok(None);
        }
        let best = tokio::time::timeout(MEANING_PATIENCE, self.topics.best(text, &topics)).await;
        let slow = |_| ModelError::Transient { reason: "it is still loading, or is busy".into(), retry_after: None };
        Ok(best.map_err(slow)??.map(|(room, topic, similarity)| TopicMatch {
            room: rooms[room],
            topic: topics[room][topic].clone(),
            similarity: Some(similarity),
        }))
    }

    /// The one network that takes this point. Those whose maps cover it come before those that would take any point.
    async fn network_at(&self, caller: &Caller, point: Point) -> Result<Arc<Layout>, Problem> {
        let layouts = self.layouts_in_reach(caller).await?;
        if layouts.len() == 1 {
            return only(layouts);
        }
        let (mut covering, mut willing, mut missing) = (Vec::new(), Vec::new(), Vec::new());
        for layout in &layouts {
            match layout.atlas().shortlist(Place::Point(point), &|room| caller.may_enter(layout, room)) {
                Ok(shortlist) if shortlist.covers_point() => covering.push(Arc::clone(layout)),
                Ok(_) => willing.push(Arc::clone(layout)),
                Err(NoRoute::Outside) => missing.push(Arc::clone(layout)),
                Err(_) => {}
            }
        }
        let found = [covering, willing].into_iter().find(|layouts| !layouts.is_empty());
        only(found.ok_or_else(|| no_route(NoRoute::Outside, caller, &missing, Place::Point(point)))?)
    }
}

/// Why none of these networks takes a request.
fn no_route(why: NoRoute, caller: &Caller, layouts: &[Arc<Layout>], place: Place) -> Problem {
    match why {
        NoRoute::Outside => {
            let outside = Problem::new(StatusCode::NOT_FOUND, "outside_network", "no community covers this point");
            let Place::Point(point) = place else { return outside };
            let near = layouts.iter().filter_map(|it| it.atlas().nearest(point, &|room| caller.may_enter(it, room)));
            let nearest = near.min_by(|a, b| a.distance_m.total_cmp(&b.distance_m));
            let Some(Nearest { id, name, distance_m }) = nearest else { return outside };
            let community = if id == name { format!("`{id}`") } else { format!("{name} (`{id}`)") };
            let distance = if distance_m < 1000.0 {
                format!("{distance_m:.0} m")
            } else {
                format!("{:.1} km", distance_m / 1000.0)
            };
            let is_covered = |point: Point| {
                layouts.iter().any(|it| {
                    let found = it.atlas().shortlist(Place::Point(point), &|room| caller.may_enter(it, room));
                    found.is_ok_and(|it| it.covers_point())
                })
            };
            let is_swapped = Point::new(point.lat(), point.lon()).is_ok_and(is_covered);
            let swap = if is_swapped { "; the two look swapped, as the longitude comes first" } else { "" };
            outside.with_hint(format!("the nearest is {community}, {distance} away{swap}"))
        }
        NoRoute::Forbidden => Problem::forbidden("this key may enter no room at that place"),
        NoRoute::PlaceNeeded => Problem::new(
            StatusCode::UNPROCESSABLE_ENTITY,
            "place_needed",
            "several rooms could take this; give a `location` or a `room`, or set the network's `default_room`",
        ),
    }
}
