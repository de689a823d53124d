//! What has been spent, and what is left of each budget.

use data_encoding::HEXLOWER;
use schemars::JsonSchema;
use serde::Serialize;
use wardroom_raft::now;
use wardroom_space::Per;
use wardroom_state::{Holder, Meter, Role, UsageRow};
use wardroom_tree::{key_meters, place_meters};

use super::places::{Extent, rooms};
use super::{Caller, Page, Paging, Problem, Service, timestamp};

pub(crate) struct UsageFilter {
    pub(crate) room: Option<String>,
    pub(crate) agent: Option<String>,
    /// The first and the last day, as YYYY-MM-DD.
    pub(crate) from: Option<String>,
    pub(crate) to: Option<String>,
}

/// What one agent spent on one model, in a room on a day.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Spending")]
pub(crate) struct SpendingInfo {
    day: String,
    room: String,
    agent: String,
    model: String,
    calls: u64,
    input_tokens: u64,
    output_tokens: u64,
    /// None if the model has no `price`.
    cost: Option<f64>,
}

/// A budget, and how much of it is gone.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Meter")]
pub(crate) struct MeterInfo {
    budget: String,
    /// `key` or `place`.
    of: &'static str,
    tokens: u64,
    per: Per,
    spent: u64,
    reserved: u64,
    resets: Option<String>,
}

fn parse_day(field: &str, text: Option<&str>) -> Result<Option<u32>, Problem> {
    let number = |text: &str| text.parse::<jiff::civil::Date>().ok()?.strftime("%Y%m%d").to_string().parse().ok();
    text.map(|text| {
        number(text).ok_or_else(|| Problem::invalid(format!("`{field}` must be a date such as 2026-12-25")))
    })
    .transpose()
}

impl Service {
    /// Usage by day, room, agent and model, in the rooms that the caller may enter.
    pub(crate) async fn usage(
        &self,
        caller: &Caller,
        network: &str,
        filter: &UsageFilter,
        paging: &Paging,
    ) -> Result<Page<SpendingInfo>, Problem> {
        caller.require(Role::Member, "reading usage")?;
        let (layout, target) = self.target_in(caller, network, filter.room.as_deref()).await?;
        let (from, to) = (parse_day("from", filter.from.as_deref())?, parse_day("to", filter.to.as_deref())?);
        let after =
            paging.after(|cursor| HEXLOWER.decode(cursor.as_bytes()).ok().filter(|position| position.len() < 64))?;
        let start = after.map_or(from.unwrap_or(0).to_be_bytes().to_vec(), |last| [last, vec![0]].concat());
        let view = self.replica.view();
        let rows = view
            .usage(layout.id(), &start)
            .take_while(|row| !row.as_ref().is_ok_and(|(_, row)| to.is_some_and(|to| row.day > to)));
        paging.collect(rows.map(|row| {
            let (position, UsageRow { day, room, path, agent, model, calls, usage, cost }) = row?;
            // An admin pays for every room, including those that it may not enter.
            let in_sight = caller.administers(layout.id())
                || layout.find_room(room.number).is_some_and(|ix| caller.may_enter(&layout, ix));
            let shown =
                in_sight && target.holds(&layout, room) && filter.agent.as_ref().is_none_or(|wanted| *wanted == agent);
            let row = SpendingInfo {
                day: format!("{:04}-{:02}-{:02}", day / 10_000, day / 100 % 100, day % 100),
                room: layout.path_of(room.number).unwrap_or(path),
                agent,
                model,
                calls,
                input_tokens: usage.input_tokens,
                output_tokens: usage.output_tokens,
                cost: cost.map(|cost| cost as f64 / 1e12),
            };
            Ok((HEXLOWER.encode(&position), shown.then_some(row)))
        }))
    }

    /// The budgets that the caller's work counts against under a path: its keys', and those of its rooms' places.
    pub(crate) async fn budgets(
        &self,
        caller: &Caller,
        network: &str,
        path: Option<&str>,
        paging: &Paging,
    ) -> Result<Page<MeterInfo>, Problem> {
        caller.require(Role::Member, "reading budgets")?;
        let (layout, target) = self.target_in(caller, network, path).await?;
        let (view, now) = (self.replica.view(), now());
        let open = rooms(&layout).filter(|&ix| caller.administers(layout.id()) || caller.may_enter(&layout, ix));
        let places =
            open.filter(|&ix| target.holds(&layout, layout.room_id(ix))).flat_map(|ix| place_meters(&layout, ix, now));
        let all = places.chain(key_meters(&view, &layout, caller.key, now)?);
        let meters: std::collections::BTreeMap<String, Meter> = all.map(|meter| (meter.name.clone(), meter)).collect();
        let later = meters.iter().filter(|(name, _)| paging.is_ahead(name));
        paging.collect(later.map(|(name, meter)| {
            let (spending, of) =
                (view.spending(meter)?, if matches!(meter.holder, Holder::Key(_)) { "key" } else { "place" });
            let budget = MeterInfo {
                budget: name.clone(),
                of,
                tokens: meter.limit,
                per: meter.per,
                spent: spending.spent,
                reserved: spending.reserved,
                resets: meter.ends.map(timestamp),
            };
            Ok((name, Some(budget)))
        }))
    }
}
