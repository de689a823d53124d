//! Traces, metrics, the log and `doctor`, on one node. `cluster/observing.rs` has what needs several.

mod collector;
mod doctor;
mod export;
mod metrics;
mod spans;

use reqwest::Method;
use serde_json::Value;

use crate::node::{Api, text, until};

pub(crate) const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
pub(crate) const PARENT: &str = "00f067aa0ba902b7";

/// A trace, as the API gives it.
#[derive(Debug)]
pub(crate) struct Spans(pub(crate) Vec<Value>);

impl Spans {
    pub(crate) fn named<'a>(&'a self, name: &str) -> Vec<&'a Value> {
        self.0.iter().filter(|span| text(&span["name"]).starts_with(name)).collect()
    }

    /// The first word of each span's name, from the root down to `span`.
    pub(crate) fn line(&self, span: &Value) -> String {
        let word = text(&span["name"]).split(' ').next().unwrap();
        let parent = self.0.iter().find(|other| other["id"] == span["parent"]);
        parent.map_or(word.to_owned(), |parent| format!("{} {word}", self.line(parent)))
    }
}

impl Api {
    /// A trace, once none of its spans is under way.
    pub(crate) async fn spans(&self, trace: &Value) -> Spans {
        let ended = async || {
            let spans = self.get(&format!("/v1/traces/{}", text(trace))).await.ok()["spans"].as_array()?.clone();
            spans.iter().all(|span| span["status"] != "running").then_some(Spans(spans))
        };
        until("every span ends", ended).await
    }

    pub(crate) async fn scrape(&self) -> String {
        self.request(Method::GET, "/metrics").send().await.unwrap().error_for_status().unwrap().text().await.unwrap()
    }

    /// The sum of the series whose lines start with `wardroom_` and then this; none if there are none.
    pub(crate) async fn metric(&self, series: &str) -> Option<f64> {
        let (all, start) = (self.scrape().await, format!("wardroom_{series}"));
        let lines = all.lines().filter(|line| line.starts_with(&start));
        lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).reduce(|a, b| a + b)
    }
}
