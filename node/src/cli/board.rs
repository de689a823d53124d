//! `board`: the cards by state, with what waits for a person first.
//!
//! Each column reads only its newest cards, so the board takes no longer as cards pile up.

use std::cmp::Reverse;

use clap::Args;
use futures::future::try_join_all;
use serde_json::Value;

use super::Output;
use super::client::{Client, Page};
use super::output::{age, clip, each, pad, terminal_width, text, time, wrap};
use super::task::find::{self, short};
use super::task::{outcome, wait};

/// Each column's state and title, and the most cards that it shows.
const COLUMNS: [(&str, &str, usize); 6] = [
    ("waiting", "Waiting for you", 10),
    ("running", "Running", 8),
    ("queued", "Queued", 8),
    ("blocked", "Blocked", 8),
    ("done", "Done", 5),
    ("failed", "Failed", 5),
];
/// How many of a state's newest cards are counted and chosen from.
const CARDS_READ: usize = 100;
const WAITS_SHOWN: usize = 3;
const COLUMN_WIDTH_MIN: usize = 24;
const GAP: &str = "   ";
const PIPED_WIDTH: usize = 120;
const NARROWEST: usize = 20;

#[derive(Args)]
pub(super) struct Board {
    /// Only the cards under this room, community or network
    #[arg(long, value_name = "PATH", alias = "network")]
    room: Option<String>,
}

struct Column {
    title: &'static str,
    /// The cards read, those to show first.
    page: Page,
    shown: usize,
}

impl Board {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        let client = Client::from_env()?;
        let paths = client.paths(self.room).await?;
        let read = async |(state, title, shown)| {
            let page = find::newest(&client, &paths, &[("state", Some(state))], CARDS_READ).await?;
            anyhow::Ok(Column { title, page, shown })
        };
        let mut columns = try_join_all(COLUMNS.map(read)).await?;
        out.only_json(
            &COLUMNS.iter().zip(&columns).map(|((state, ..), column)| (*state, column.page.json())).collect(),
        );
        for ((state, ..), Column { page, .. }) in COLUMNS.into_iter().zip(&mut columns) {
            match state {
                "done" | "failed" => page.items.sort_by_cached_key(|task| Reverse(time(task, "updated_at"))),
                _ => page.items.sort_by_key(|task| Reverse(task["priority"].as_i64())),
            }
        }
        out.line(draw(&columns, terminal_width()));
        Ok(())
    }
}

/// The first column takes the whole width, so that its commands can be copied. Those with cards share the rest.
fn draw(columns: &[Column], terminal: Option<usize>) -> String {
    if columns.iter().all(|column| column.page.items.is_empty()) {
        return "There are no cards to show. Make some with `wardroom captain` or `wardroom task add`.".into();
    }
    let width = terminal.unwrap_or(PIPED_WIDTH).max(NARROWEST);
    let (empty, filled): (Vec<_>, Vec<_>) = columns[1..].iter().partition(|column| column.page.items.is_empty());
    let fitting = terminal.map_or(1, |_| (width + GAP.len()) / (COLUMN_WIDTH_MIN + GAP.len()));
    let across = fitting.min(filled.len()).max(1);
    let each_width = (width + GAP.len()) / across - GAP.len();
    let mut blocks = vec![columns[0].lines(width)];
    blocks.extend(
        filled.chunks(across).map(|row| {
            side_by_side(&row.iter().map(|column| column.lines(each_width)).collect::<Vec<_>>(), each_width)
        }),
    );
    let empty: Vec<_> = empty.iter().map(|column| column.heading()).collect();
    blocks.extend((!empty.is_empty()).then(|| wrap(&empty.join(", "), width, empty.len())));
    blocks.iter().map(|lines| lines.join("\n")).collect::<Vec<_>>().join("\n\n")
}

fn side_by_side(columns: &[Vec<String>], width: usize) -> Vec<String> {
    let line = |at| {
        let cells = columns.iter().map(|lines| pad(lines.get(at).map_or("", String::as_str), width));
        cells.collect::<Vec<_>>().join(GAP).trim_end().to_owned()
    };
    (0..columns.iter().map(Vec::len).max().unwrap_or(0)).map(line).collect()
}

impl Column {
    fn count(&self, less: usize) -> String {
        format!("{}{}", self.page.items.len() - less, if self.page.more { "+" } else { "" })
    }

    fn heading(&self) -> String {
        format!("{} ({})", self.title, self.count(0))
    }

    fn lines(&self, width: usize) -> Vec<String> {
        let mut lines = vec![clip(&self.heading(), width), "─".repeat(width)];
        lines.extend(self.page.items.iter().take(self.shown).flat_map(|task| card(task, width)));
        if self.page.items.len() > self.shown {
            lines.push(clip(&format!("… and {} more", self.count(self.shown)), width));
        }
        lines
    }
}

fn card(task: &Value, width: usize) -> Vec<String> {
    let part = |words: &str, lines| wrap(words, width - 2, lines).into_iter().map(|line| format!("  {line}"));
    let head = format!("{} {}", short(text(task, "id")), age(task, "updated_at"));
    // A path's end says the most, so its start gives way first.
    let room = text(task, "room");
    let tails = [room].into_iter().chain(room.match_indices('/').map(|(at, _)| &room[at + 1..]));
    let heads: Vec<_> = tails.map(|tail| format!("{head} {tail}")).collect();
    let fitting = heads.iter().find(|head| clip(head, width) == **head).or(heads.last());
    let mut lines = vec![clip(fitting.unwrap_or(&head), width)];
    lines.extend(part(text(task, "goal"), 2));
    match text(task, "state") {
        "done" | "failed" => lines.extend(part(&format!("→ {}", outcome(task)), 2)),
        "blocked" => {
            let after: Vec<_> = each(task, "depends_on").filter_map(Value::as_str).map(short).collect();
            lines.extend(part(&format!("after {}", after.join(" ")), 1).filter(|_| !after.is_empty()));
        }
        "waiting" => {
            let mut cut = each(task, "waiting").count() > WAITS_SHOWN;
            for wait in each(task, "waiting").take(WAITS_SHOWN) {
                let needed: Vec<_> = part(&format!("→ {}", wait::describe(wait)), 4).collect();
                cut |= needed.last().is_some_and(|line| line.ends_with('…'));
                lines.extend(needed);
                lines.extend(wait::commands(task, wait).iter().map(|command| format!("    {command}")));
            }
            lines.extend(cut.then(|| format!("  Read it all first: wardroom task show {}", short(text(task, "id")))));
        }
        _ => {}
    }
    lines
}

#[cfg(test)]
mod tests {
    use console::measure_text_width;
    use serde_json::json;

    use super::*;

    fn board(goal: &str) -> Vec<Column> {
        let column = |(state, title, shown)| {
            let task = json!({ "id": "task_0123456789", "state": state, "room": "网/海港/修理", "goal": goal, "result": goal });
            Column { title, shown, page: Page { items: vec![task; 12], ..Page::default() } }
        };
        COLUMNS.map(column).into()
    }

    #[test]
    fn no_line_is_wider_than_the_terminal_whatever_the_script() {
        for goal in ["修理自行车的轮胎和刹车", "a few plain words ", "👩‍👩‍👧 e\u{301}❤️", "\t\u{1b}[2J\n"]
        {
            for width in (NARROWEST..200).step_by(7) {
                let drawn = draw(&board(&goal.repeat(20)), Some(width));
                assert!(drawn.lines().all(|line| measure_text_width(line) <= width), "{width}\n{drawn}");
                assert!(!drawn.contains(['\t', '\u{1b}']));
            }
        }
    }

    #[test]
    fn columns_line_up_beside_wide_characters_and_stack_when_narrow_or_piped() {
        let drawn = draw(&board("修理轮胎"), Some(80));
        let row = drawn.lines().find(|line| line.matches("修理轮胎").count() == 3).unwrap();
        let starts: Vec<_> = row.match_indices("修理轮胎").map(|(at, _)| measure_text_width(&row[..at])).collect();
        assert_eq!(starts, [2, 29, 56]);
        for terminal in [Some(40), None] {
            assert!(draw(&board("x"), terminal).contains("\nRunning (12)\n"));
        }
    }
}
