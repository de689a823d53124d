use std::time::Duration;

use tokio::time::Instant;

use crate::ToolError;
use crate::breaker::Breaker;
use crate::guard::{not_sent, unknown};

const SECOND: Duration = Duration::from_secs(1);

fn fail(breaker: &Breaker, times: usize, now: Instant) {
    for _ in 0..times {
        breaker.admit(now).unwrap().record(Some(&unknown("order 7 is broken")), now);
    }
}

fn wait(breaker: &Breaker, now: Instant) -> Option<Duration> {
    match breaker.admit(now).err()? {
        ToolError::NotSent { reason, retry_after } => {
            assert!(!reason.contains("order 7"), "one call's answer reached another: {reason}");
            retry_after
        }
        other => panic!("{other:?}"),
    }
}

#[test]
fn it_opens_at_the_fifth_fault_in_a_row_and_a_refusal_is_not_one() {
    let (breaker, now) = (Breaker::new("shop"), Instant::now());
    fail(&breaker, 4, now);
    breaker.admit(now).unwrap().record(Some(&ToolError::Failed("no".into())), now);
    fail(&breaker, 4, now);
    assert_eq!(wait(&breaker, now), None);
    breaker.admit(now).unwrap().record(Some(&not_sent("the secret is not set")), now);
    assert_eq!(wait(&breaker, now + SECOND), Some(SECOND));
    assert!(breaker.admit(now).err().unwrap().to_string().ends_with("the secret is not set"));
}

#[test]
fn the_cool_down_doubles_to_a_minute_and_starts_over_after_an_answer() {
    let (breaker, mut now) = (Breaker::new("shop"), Instant::now());
    fail(&breaker, 5, now);
    for seconds in [2, 4, 8, 16, 32, 60, 60] {
        assert_eq!(wait(&breaker, now), Some(SECOND * seconds));
        now += SECOND * seconds;
        fail(&breaker, 1, now);
    }
    now += SECOND * 60;
    breaker.admit(now).unwrap().record(None, now);
    fail(&breaker, 5, now);
    assert_eq!(wait(&breaker, now), Some(SECOND * 2));
}

#[test]
fn one_probe_goes_at_a_time_and_a_dropped_one_frees_its_place() {
    let (breaker, now) = (Breaker::new("shop"), Instant::now());
    fail(&breaker, 5, now);
    let later = now + SECOND * 2;
    let probe = breaker.admit(later).unwrap();
    assert!(wait(&breaker, later + SECOND * 100).is_some());
    drop(probe);
    assert_eq!(wait(&breaker, later), None);
}

#[test]
fn a_call_from_before_it_opened_changes_nothing() {
    let (breaker, now) = (Breaker::new("shop"), Instant::now());
    let (slow, slower) = (breaker.admit(now).unwrap(), breaker.admit(now).unwrap());
    fail(&breaker, 5, now);
    slow.record(None, now);
    slower.record(Some(&unknown("late")), now);
    assert_eq!(wait(&breaker, now), Some(SECOND * 2));
}
