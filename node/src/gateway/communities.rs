//! The search for communities, over HTTP.

use axum::Json;
use axum::extract::State;

use super::extract::{Params, Segment};
use super::networks::location;
use super::{Node, Reply};
use crate::service::{Caller, CommunityFilter, CommunityInfo, Page, Problem};

pub(super) async fn search(
    State(service): Node,
    caller: Caller,
    Segment(network): Segment,
    mut params: Params,
) -> Reply<Page<CommunityInfo>> {
    let (text, near) = (params.text("q").unwrap_or_default(), location(&mut params)?);
    let open = match params.raw("open").as_deref() {
        None => None,
        Some("" | "true" | "1") => Some(true),
        Some("false" | "0") => Some(false),
        Some(_) => return Err(Problem::invalid("`open` must be true or false")),
    };
    let paging = params.paging()?;
    params.finish()?;
    service.communities(caller, &network, CommunityFilter { text, near, open }, paging).await.map(Json)
}
