//! Reads many things in few queries. GitHub gives up on a query after ten seconds, and charges
//! extra for that, so such a batch is halved and never repeated.

use std::sync::atomic::Ordering;

use futures_util::future::try_join_all;
use pacts::failure::Result;

use super::Github;
use crate::forge::isolate_failure;

impl Github {
    /// Gives one result for each item. The batches run concurrently.
    pub(super) async fn in_batches<'a, I, T, F: Future<Output = Result<Vec<Result<T>>>>>(
        &self,
        items: &'a [I],
        size: usize,
        read: impl Fn(&'a [I]) -> F,
    ) -> Result<Vec<Result<T>>> {
        let size = size.min(self.batch_limit.load(Ordering::Relaxed));
        let mut open: Vec<_> = (0..).step_by(size).zip(items.chunks(size)).collect();
        let mut done = Vec::new();
        while !open.is_empty() {
            let reads = open.iter().map(|(_, batch)| async { isolate_failure(read(batch).await) });
            let answers = try_join_all(reads.collect::<Vec<_>>()).await?;
            for ((start, batch), answer) in std::mem::take(&mut open).into_iter().zip(answers) {
                match answer {
                    Ok(results) => done.push((start, results)),
                    Err(failure) if batch.len() == 1 => done.push((start, vec![Err(failure)])),
                    Err(_) => {
                        let (first, second) = batch.split_at(batch.len().div_ceil(2));
                        // One slow item must not make all later batches tiny.
                        self.batch_limit.fetch_min(first.len().max(5), Ordering::Relaxed);
                        open.extend([(start, first), (start + first.len(), second)]);
                    }
                }
            }
        }
        done.sort_by_key(|(start, _)| *start);
        Ok(done.into_iter().flat_map(|(_, results)| results).collect())
    }
}
