//! The limits on what a card says, which bind people and agents alike.

use wardroom_state::Role;

const GOAL_BYTES_MAX: usize = 256 * 1024;
const CRITERIA_MAX: usize = 50;
const CRITERION_BYTES_MAX: usize = 4096;

/// The parts of a card that are being written.
pub struct CardText<'a> {
    /// Its goal.
    pub goal: Option<&'a str>,
    /// Its acceptance criteria.
    pub acceptance: &'a [String],
    /// Its priority.
    pub priority: i32,
}

impl CardText<'_> {
    pub(crate) const PRIORITY_MAX: i32 = 1_000_000;

    /// Says what is wrong with it, when written for a key of this role.
    pub fn check(&self, role: Role) -> Result<(), String> {
        let fits = |text: &str, most| !text.trim().is_empty() && text.len() <= most;
        if self.goal.is_some_and(|goal| !fits(goal, GOAL_BYTES_MAX)) {
            return Err(format!("`goal` must be 1 to {GOAL_BYTES_MAX} bytes"));
        }
        if self.acceptance.len() > CRITERIA_MAX || !self.acceptance.iter().all(|text| fits(text, CRITERION_BYTES_MAX)) {
            return Err(format!(
                "`acceptance` takes up to {CRITERIA_MAX} criteria, each of 1 to {CRITERION_BYTES_MAX} bytes"
            ));
        }
        if !(-Self::PRIORITY_MAX..=Self::PRIORITY_MAX).contains(&self.priority) {
            return Err(format!("`priority` must be from -{0} to {0}", Self::PRIORITY_MAX));
        }
        if role == Role::Guest && self.priority > 0 {
            return Err("a guest's task cannot have a `priority` above 0".into());
        }
        Ok(())
    }
}
