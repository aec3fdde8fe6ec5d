//! Lets calls that are made side by side share one request.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared, WeakShared};

/// A batch closes once nobody has joined it for this long.
const QUIET: Duration = Duration::from_millis(2);

struct Open<In, Out> {
    inputs: Vec<In>,
    /// Weak, so that the request ends when its last caller gives up.
    output: Option<WeakShared<BoxFuture<'static, Out>>>,
}

/// The request starts only after its batch has closed, so no caller gets an answer older than its call.
pub struct Batches<In, Out>(Arc<Mutex<HashMap<String, Open<In, Out>>>>);

impl<In, Out> Default for Batches<In, Out> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<In, Out> Clone for Batches<In, Out> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<In: Send + 'static, Out: Clone + Send + Sync + 'static> Batches<In, Out> {
    /// The place of `input` in its batch, and what the first caller's `request` made of them all.
    pub async fn join<F: Future<Output = Out> + Send + 'static>(
        &self,
        key: String,
        input: In,
        request: impl FnOnce(Vec<In>) -> F + Send + 'static,
    ) -> (usize, Out) {
        let (place, output) = self.enter(key, input, request);
        (place, output.await)
    }

    fn enter<F: Future<Output = Out> + Send + 'static>(
        &self,
        key: String,
        input: In,
        request: impl FnOnce(Vec<In>) -> F + Send + 'static,
    ) -> (usize, Shared<BoxFuture<'static, Out>>) {
        let mut open = self.open();
        let output_of = |batch: &Open<In, Out>| batch.output.as_ref()?.upgrade();
        if let Some(batch) = open.get_mut(&key)
            && let Some(output) = output_of(batch)
        {
            batch.inputs.push(input);
            return (batch.inputs.len() - 1, output);
        }
        open.retain(|_, batch| output_of(batch).is_some());
        let output = self.clone().close(key.clone()).then(request).boxed().shared();
        open.insert(key, Open { inputs: vec![input], output: output.downgrade() });
        (0, output)
    }

    async fn close(self, key: String) -> Vec<In> {
        let size = || self.open().get(&key).map(|batch| batch.inputs.len());
        loop {
            let before = size();
            tokio::time::sleep(QUIET).await;
            // On a busy machine, the time can pass before the other callers have been run.
            tokio::task::yield_now().await;
            if size() == before {
                return self.open().remove(&key).map(|batch| batch.inputs).unwrap_or_default();
            }
        }
    }

    fn open(&self) -> MutexGuard<'_, HashMap<String, Open<In, Out>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use futures::future::{join_all, ready};

    use super::*;

    #[tokio::test]
    async fn calls_side_by_side_share_a_request_and_later_ones_do_not() {
        let batches = Batches::<usize, Vec<usize>>::default();
        let join = |input: usize| batches.join((input % 2).to_string(), input, ready);
        for (input, (place, batch)) in join_all((0..500).map(join)).await.into_iter().enumerate() {
            assert_eq!((batch.len(), batch[place]), (250, input));
        }
        assert_eq!(join(2).await, (0, vec![2]));
    }

    #[tokio::test]
    async fn a_batch_that_everyone_has_left_is_never_sent() {
        let batches = Batches::<usize, Vec<usize>>::default();
        assert!(batches.join("key".into(), 1, ready).now_or_never().is_none());
        assert_eq!(batches.join("key".into(), 2, ready).await, (0, vec![2]));
    }
}
