//! A thread's next stack mostly starts like its last, and that part need not be looked up again.

/// Threads share one by their id.
pub const TRAILS: usize = 16;

/// The steps of the last stack, root first, each with what was found for it.
pub struct Trail<Step, Found>(Vec<(Step, Found)>);

impl<Step, Found> Default for Trail<Step, Found> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<Step: Copy + PartialEq, Found: Copy> Trail<Step, Found> {
    /// `stack` is leaf first. `find` is also given what was found for the step before, and may end the trail.
    #[inline]
    pub fn follow(
        &mut self,
        stack: &[Step],
        mut find: impl FnMut(Option<Found>, Step) -> Option<Found>,
    ) -> Option<()> {
        let shared =
            self.0.iter().zip(stack.iter().rev()).take_while(|((last, _), step)| last == *step).count();
        self.0.truncate(shared);
        for &step in stack.iter().rev().skip(shared) {
            self.0.push((step, find(self.0.last().map(|last| last.1), step)?));
        }
        Some(())
    }

    pub fn found(&self) -> impl DoubleEndedIterator<Item = Found> {
        self.0.iter().map(|step| step.1)
    }
}
