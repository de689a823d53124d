use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use futures::poll;
use tokio::sync::{Semaphore, oneshot};

use crate::embedded::engine::{Build, Engine};
use crate::{ModelError, Weights};

/// An engine whose model is the number of its load. Each load takes a permit of `gate`; the first `failures` fail.
fn engine(failures: usize, gate: Arc<Semaphore>) -> Engine<usize> {
    let loads = Arc::new(AtomicUsize::new(0));
    Engine::preparing(Weights::Chat, 2, move || {
        let (load, gate) = (loads.fetch_add(1, SeqCst) + 1, gate.clone());
        Box::pin(async move {
            gate.acquire().await.unwrap().forget();
            match load > failures {
                true => Ok(Box::new(move || Ok(load)) as Build<usize>),
                false => Err(ModelError::Permanent(format!("load {load} failed"))),
            }
        })
    })
}

fn open() -> Arc<Semaphore> {
    Arc::new(Semaphore::new(99))
}

async fn load_number(engine: &Engine<usize>) -> Result<usize, ModelError> {
    engine.run(|load, _| Ok(*load)).await
}

#[tokio::test]
async fn callers_share_one_load_even_if_the_first_gives_up() {
    let gate = Arc::new(Semaphore::new(0));
    let engine = engine(0, gate.clone());
    assert!(poll!(Box::pin(load_number(&engine))).is_pending());
    gate.add_permits(9);
    assert_eq!(tokio::join!(load_number(&engine), load_number(&engine)), (Ok(1), Ok(1)));
}

#[tokio::test]
async fn a_failed_load_is_tried_again_only_after_a_while() {
    let mut engine = engine(1, open());
    for _ in 0..3 {
        assert_eq!(load_number(&engine).await, Err(ModelError::Permanent("load 1 failed".into())));
    }
    engine.retry_after = std::time::Duration::ZERO;
    assert_eq!(load_number(&engine).await, Ok(2));
}

#[tokio::test]
async fn a_panic_costs_one_job_and_a_reload() {
    let engine = engine(0, open());
    let crash = engine.run::<()>(|_, _| panic!("on purpose")).await;
    assert!(matches!(crash, Err(ModelError::Transient { .. })));
    assert_eq!(load_number(&engine).await, Ok(2));
}

#[tokio::test]
async fn dropping_a_call_stops_its_job() {
    let engine = engine(0, open());
    let (started, running) = oneshot::channel();
    let endless = engine.run::<()>(|_, stop| {
        started.send(()).unwrap();
        loop {
            stop.check()?;
            std::thread::yield_now();
        }
    });
    tokio::select! {
        outcome = endless => panic!("{outcome:?}"),
        _ = running => {}
    }
    assert_eq!(load_number(&engine).await, Ok(1));
}

#[tokio::test]
async fn a_full_queue_turns_callers_away() {
    let engine = engine(0, Arc::new(Semaphore::new(0)));
    let mut waiting = [Box::pin(load_number(&engine)), Box::pin(load_number(&engine))];
    for caller in &mut waiting {
        assert!(poll!(caller).is_pending());
    }
    assert!(matches!(load_number(&engine).await, Err(ModelError::Transient { retry_after: Some(_), .. })));
}

#[tokio::test]
async fn a_question_waits_for_one_job_of_a_caller_that_never_rests() {
    let engine = engine(0, open());
    let ((started, running), (release, held)) = (oneshot::channel(), oneshot::channel());
    let ingesting = async {
        let first = engine.run(|_, _| {
            started.send(()).unwrap();
            Ok(held.blocking_recv()?)
        });
        first.await.unwrap();
        for _ in 0..50 {
            engine.run(|count, _| Ok(std::mem::replace(count, *count + 1))).await.unwrap();
        }
    };
    let asking = async {
        running.await.unwrap();
        let mut question = Box::pin(load_number(&engine));
        assert!(poll!(&mut question).is_pending());
        release.send(()).unwrap();
        question.await
    };
    assert_eq!(tokio::join!(ingesting, asking).1, Ok(1), "no later job went first");
}
