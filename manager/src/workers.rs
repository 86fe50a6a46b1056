//! Work in the background, each piece kept for as long as it is wanted.

use tokio_util::task::AbortOnDropHandle;

pub struct Workers<Key>(Vec<(Key, AbortOnDropHandle<()>)>);

impl<Key> Default for Workers<Key> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<Key: Clone + PartialEq> Workers<Key> {
    pub fn keep<Work: Future<Output = ()> + Send + 'static>(
        &mut self,
        wanted: &[Key],
        work: impl Fn(Key) -> Work,
    ) {
        self.0
            .retain(|(key, task)| wanted.contains(key) && !task.is_finished());
        for key in wanted {
            if !self.0.iter().any(|(running, _)| running == key) {
                self.0.push((
                    key.clone(),
                    AbortOnDropHandle::new(tokio::spawn(work(key.clone()))),
                ));
            }
        }
    }
}
