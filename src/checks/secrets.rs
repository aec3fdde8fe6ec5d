//! Whether the secret of each IAP client can be read.

use super::Review;
use crate::cloud::Google;
use crate::record::{Record, ResourceId};
use crate::resources::client_secret;

pub async fn check(google: &Google, record: &Record, review: &mut Review) {
    for (name, iap) in record.spec().published() {
        if let Some(client) = &iap.client {
            review.settle(
                &ResourceId::new("iap", name),
                client_secret::access(google, &client.secret).await,
            );
        }
    }
}
