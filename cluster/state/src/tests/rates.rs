use wardroom_space::Rate;

use super::*;

impl World {
    fn call(&mut self, fence: Fence, limits: Rate, worst: u64) -> Result<(), Time> {
        let Then::Reserve(call) = reserve(worst, Vec::new()) else { unreachable!() };
        match self.then(fence, Then::Reserve(Reservation { pace: Pace::within(limits), ..call })) {
            Err(Refusal::RateLimited { until, .. }) => Err(until),
            other => other.map(drop).map_err(|refusal| panic!("{refusal}")),
        }
    }

    fn worker(&mut self) -> Fence {
        let task = self.task(&[]);
        self.started(task)
    }
}

#[test]
fn no_sixty_seconds_hold_more_requests_than_the_limit() {
    let (mut world, limits, mut made) = (World::new(), Rate { requests: Some(5), tokens: None }, Vec::new());
    let fence = world.worker();
    while made.len() < 40 {
        match world.call(fence, limits, 1) {
            Ok(()) => made.push(world.now.0),
            Err(until) => world.now = until,
        }
        world.now.0 += made.len() as u64 * 37 % 900;
    }
    assert!(made.windows(6).all(|six| (60_000..65_000).contains(&(six[5] - six[0]))), "{made:?}");
}

#[test]
fn a_call_counts_at_its_worst_until_it_is_settled() {
    let (mut world, limits) = (World::new(), Rate { requests: None, tokens: Some(1000) });
    let [first, second] = [(); 2].map(|()| world.worker());
    world.call(first, limits, 900).unwrap();
    assert!(world.call(second, limits, 900).is_err());
    world.advance(first, vec![reply(100)], Vec::new(), Then::Continue).unwrap();
    assert!(world.call(second, limits, 901).is_err() && world.call(second, limits, 900).is_ok());
}

#[test]
fn a_call_larger_than_the_limit_runs_in_an_empty_minute() {
    let (mut world, limits) = (World::new(), Rate { requests: None, tokens: Some(1000) });
    let fence = world.worker();
    world.call(fence, limits, 1).unwrap();
    world.now = world.call(fence, limits, 5000).unwrap_err();
    assert_eq!(world.call(fence, limits, 5000), Ok(()));
}
