//! The embedding model as a brain: it chooses the intent whose description is nearest to the scene in meaning.
//!
//! One task serves all of a network's agents, and embeds the scenes of many in one call.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::mpsc;
use wardroom_models::ModelError;
use wardroom_space::WAIT;

use super::{Job, QUESTIONS_MAX, Question};
use crate::tree::Context;

/// A call ends within about a second, so that routing and search, which share the model, do not wait long.
const BATCH: usize = 16;
const DESCRIPTIONS_MAX: usize = 4096;

type Vectors = HashMap<String, Vec<f32>>;

pub(super) async fn serve(context: Arc<Context>, mut waiting: mpsc::UnboundedReceiver<Job>) {
    let (mut descriptions, mut version) = (Vectors::new(), 0);
    while let Some(first) = waiting.recv().await {
        if std::mem::replace(&mut version, first.layout.version()) != version || descriptions.len() > DESCRIPTIONS_MAX {
            descriptions.clear();
        }
        let (mut jobs, mut count, mut next) = (Vec::new(), 0, Some(first));
        while let Some(mut job) = next {
            count += job.take(QUESTIONS_MAX).len();
            jobs.extend((!job.questions.is_empty()).then_some(job));
            next = (count < BATCH).then(|| waiting.try_recv().ok()).flatten();
        }
        match embed(&context, &jobs, &mut descriptions).await {
            Ok(scenes) => {
                let mut scenes = scenes.iter();
                for job in jobs {
                    let asked = job.questions.iter().zip(&mut scenes);
                    let names: Vec<_> =
                        asked.map(|(it, scene)| nearest(&job, it, scene, &descriptions).to_owned()).collect();
                    job.answer(names);
                }
            }
            Err(error) => jobs.into_iter().for_each(|job| job.fail(&error)),
        }
    }
}

/// Returns the vectors of the jobs' scenes, and adds those of their descriptions that are not known yet.
async fn embed(context: &Context, jobs: &[Job], descriptions: &mut Vectors) -> Result<Vec<Vec<f32>>, ModelError> {
    let Some(layout) = jobs.first().map(|job| &job.layout) else { return Ok(Vec::new()) };
    let embedder = context.models.embedder(layout.id(), &layout.network().embeddings)?;
    let embedder = embedder.ok_or_else(|| ModelError::Permanent("the network has no embedding model".into()))?;
    let all = jobs.iter().flat_map(|job| &job.agent.intents).filter_map(|intent| intent.description.as_ref());
    let mut unknown: Vec<_> = all.filter(|it| !descriptions.contains_key(*it)).cloned().collect();
    unknown.sort_unstable();
    unknown.dedup();
    if !unknown.is_empty() {
        let vectors = embedder.embed(&unknown).await?;
        descriptions.extend(unknown.into_iter().zip(vectors));
    }
    embedder.embed(&Vec::from_iter(jobs.iter().flat_map(|job| &job.questions).map(|it| it.text.clone()))).await
}

fn nearest<'a>(job: &'a Job, question: &Question, scene: &[f32], descriptions: &Vectors) -> &'a str {
    let scored = question.intents.iter().map(|&index| &job.agent.intents[index]).filter_map(|intent| {
        let description = descriptions.get(intent.description.as_ref()?)?;
        Some((description.iter().zip(scene).map(|(a, b)| a * b).sum::<f32>(), &*intent.name))
    });
    let best = scored.rev().max_by(|a, b| a.0.total_cmp(&b.0));
    best.filter(|(similarity, _)| f64::from(*similarity) >= job.agent.threshold).map_or(WAIT, |(_, name)| name)
}
