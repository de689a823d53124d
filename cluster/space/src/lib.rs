//! Areas, network files and routing.
//!
//! [`load`] reads a network file and its maps into a [`Network`], which can be stored, compared and
//! written back. An [`Atlas`] indexes one, and routes requests to its rooms. Nothing here does I/O
//! or waits, and the same input always gives the same result.
//!
//! ```
//! use wardroom_space::{Atlas, NoFiles, Place, Point, load};
//!
//! let file = "
//! network: acme
//! communities:
//!   - id: west
//!     area: {circle: {lon: 10, lat: 50, radius_m: 2000}}
//!     rooms: [{id: repairs, topics: [brakes]}]
//! ";
//! let atlas = Atlas::new(load(file.as_bytes(), &NoFiles)?.network.into());
//! let shortlist = atlas.shortlist(Place::Point(Point::new(10.01, 50.0)?), &|_| true)?;
//! let route = shortlist.choose(shortlist.match_keywords("My brake squeaks"))?;
//! assert_eq!(atlas.path(route.room), "acme/west/repairs");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod area;
mod budget;
mod captain;
mod events;
mod export;
mod file;
mod hours;
mod ids;
mod knowledge;
mod level;
mod lineage;
mod live;
mod model;
pub mod modules;
mod network;
mod point;
mod route;
mod schedule;
mod schema;
pub mod sheet;
mod template;
#[cfg(test)]
mod testing;
mod tool;
mod workflow;

pub use area::Area;
pub use budget::{Budget, Per, Price};
pub use events::{Webhook, event_types, is_of_type};
pub use export::{Action, Change};
pub use file::{FileErrors, Files, Loaded, NoFiles, cases, load, parse_ms};
pub use hours::{Diary, Holiday, Hours, Opening};
pub use ids::lies_under;
pub use knowledge::{DOCUMENT_MAX_BYTES, DocumentFile, Documents, Listed, TITLE_MAX_BYTES};
pub use level::Level;
pub use lineage::Lineage;
pub use live::*;
pub use model::*;
pub use network::*;
pub use point::{BadPoint, Point};
pub use route::{Atlas, Found, Nearest, NoRoute, Place, Rank, Reason, RoomIx, Route, Search, Shortlist, TopicMatch};
pub use schedule::{Missed, Schedule, Timetable, Work};
pub use schema::Schema;
pub use template::{TemplatePart, template_parts};
pub use tool::{Approval, BUILT_IN_TOOLS, Effect, Setting, ToolSettings, ToolSource};
pub use workflow::{Act, Datum, Fields, ForEach, Scope, ToolUse, Workflow, WorkflowStep, sleep_until};

/// The network file's JSON Schema. It is for editors, and [`load`] does not use it.
pub const FILE_SCHEMA: &str = include_str!("../network.schema.json");
