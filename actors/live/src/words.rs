//! A scene in words, for a brain whose agent has no `scene` of its own.
//!
//! The words are coarse, and leave out names and coordinates. So they seldom change, and like scenes in other rooms read
//! the same, which lets one answer serve them all.

use serde_json::Value;

use crate::{Kind, Scene, Sensed};

/// How many entities a scene that is about nobody tells of.
const TOLD_MAX: usize = 5;

pub(crate) fn describe(scene: &Scene, subject: Option<usize>) -> String {
    let mut sentences = Vec::new();
    match subject {
        Some(at) => tell_of(&scene.entities[at], &mut sentences),
        None => {
            let told = scene.entities.iter().filter_map(|entity| entity.attributes.as_deref()).take(TOLD_MAX);
            told.for_each(|attributes| sentences.extend(pairs(attributes)));
        }
    }
    sentences.extend(pairs(&scene.signals));
    let crowd = match scene.count {
        0 => "Nobody is",
        1 => "One is",
        2..=5 => "A few are",
        6..=20 => "Many are",
        _ => "A crowd is",
    };
    let time = match scene.time.hour {
        5..=11 => "in the morning",
        12..=16 => "in the afternoon",
        17..=21 => "in the evening",
        _ => "at night",
    };
    sentences.push(format!("{crowd} here {time}{}.", if scene.room.open { "" } else { ", while it is closed" }));
    sentences.join(" ")
}

fn tell_of(entity: &Sensed, sentences: &mut Vec<String>) {
    sentences.extend(entity.attributes.iter().flat_map(|attributes| pairs(attributes)));
    sentences.push(match (entity.kind, entity.dwell_s / 60) {
        (Kind::Agent, _) => format!("This is the agent {}.", entity.id),
        (Kind::Spawned, _) => "This was put here by an agent.".into(),
        (Kind::Tracked, 0) => "Has just arrived.".into(),
        (Kind::Tracked, 1) => "Has been here for a minute.".into(),
        (Kind::Tracked, minutes) => {
            let about = [60, 30, 15, 10, 5, 2].into_iter().find(|&step| minutes >= step).unwrap_or(minutes);
            format!("Has been here for over {about} minutes.")
        }
    });
}

fn pairs(object: &Value) -> impl Iterator<Item = String> {
    object.as_object().into_iter().flatten().map(|(name, value)| {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        format!("{name}: {value}{}", if value.ends_with(['.', '!', '?']) { "" } else { "." })
    })
}
