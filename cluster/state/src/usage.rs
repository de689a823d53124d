//! Tokens spent and what they cost, by day, room, agent and model.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table};
use crate::{NetworkId, Read, RoomId, State, StoreError, decode};

/// Tokens spent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    /// Tokens in prompts.
    pub input_tokens: u64,
    /// Tokens in replies.
    pub output_tokens: u64,
}

impl Usage {
    /// Both together.
    pub fn total(self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    pub(crate) fn add(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
    }
}

/// What a model call is booked to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    /// The room's local date, as the number YYYYMMDD.
    pub day: u32,
    /// The agent that calls.
    pub agent: String,
    /// The model's name in the network file.
    pub model: String,
    /// The price of an input and an output token, in units of 10⁻¹² of the currency, so that sums are exact.
    pub price: Option<[u64; 2]>,
}

/// One day's use of one model by one agent in one room.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UsageRow {
    /// The day, as in [`Account`].
    pub day: u32,
    /// The room.
    pub room: RoomId,
    /// Its path then.
    pub path: String,
    /// The agent.
    pub agent: String,
    /// The model.
    pub model: String,
    /// How many calls.
    pub calls: u64,
    /// Their tokens.
    pub usage: Usage,
    /// What those that had a price cost, in the unit of [`Account::price`].
    pub cost: Option<u128>,
}

impl<S: Read> State<S> {
    /// A network's usage by day, each row with its position. `from` is a day's four bytes, or a row's position.
    pub fn usage(
        &self,
        network: NetworkId,
        from: &[u8],
    ) -> impl Iterator<Item = Result<(Vec<u8>, UsageRow), StoreError>> + use<'_, S> {
        let table = Slot::of(network, Table::Usage);
        self.scan_from(&table, from).map(move |pair| {
            let (mut key, value) = pair?;
            Ok((key.split_off(table.0.len().min(key.len())), decode(&value)?))
        })
    }
}

impl Tx<'_> {
    pub(crate) fn book(&mut self, room: RoomId, path: &str, account: Account, usage: Usage) -> Result<(), Fault> {
        let Account { day, agent, model, price } = account;
        let slot = Slot::of(room.network, Table::Usage).and(day.to_be_bytes()).and(room.number.0.to_be_bytes());
        let slot = slot.and_hash(format!("{agent}/{model}"));
        let path = path.to_owned();
        let empty = UsageRow { day, room, path, agent, model, calls: 0, usage: Usage::default(), cost: None };
        let mut row = self.get(slot.clone())?.unwrap_or(empty);
        row.calls += 1;
        row.usage.add(usage);
        if let Some([input, output]) = price {
            let times = |tokens: u64, price: u64| u128::from(tokens) * u128::from(price);
            let cost = times(usage.input_tokens, input).saturating_add(times(usage.output_tokens, output));
            row.cost = Some(row.cost.unwrap_or(0).saturating_add(cost));
        }
        self.put(slot, &row);
        Ok(())
    }
}
