//! The `Idempotency-Key` header.

use std::{
    future::{Ready, ready},
    marker::PhantomData,
    str::FromStr,
};

use actix_web::{FromRequest, HttpRequest, dev::Payload};
use remit_domain::limits;
use remit_store::{IdempotencyKey, KeyUse, TenantTx};
use uuid::Uuid;

use super::{Problem, Result};

pub(crate) struct Idempotency {
    key: Option<Vec<u8>>,
    path: String,
}

pub(crate) enum Attempt<Made> {
    First(Memo<Made>),
    /// With what the first attempt kept.
    Repeat(Made),
}

#[must_use = "a repeat needs to be told what the first attempt made"]
pub(crate) struct Memo<Made>(Option<IdempotencyKey>, PhantomData<Made>);

impl FromRequest for Idempotency {
    type Error = Problem;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let key = request.headers().get("idempotency-key").map(|key| key.as_bytes().to_vec());
        if key.as_ref().is_some_and(|key| !(1..=limits::IDEMPOTENCY_KEY_BYTES).contains(&key.len())) {
            let detail = format!("An `Idempotency-Key` is 1 to {} bytes.", limits::IDEMPOTENCY_KEY_BYTES);
            return ready(Err(Problem::malformed("invalid_header", detail)));
        }
        ready(Ok(Self { key, path: request.path().to_owned() }))
    }
}

impl Idempotency {
    /// For a protocol whose messages have ids of their own. `place` is what they are unique within.
    pub(crate) fn of_message(place: String, id: &str) -> Self {
        Self { key: Some(format!("{place}\0{id}").into_bytes()), path: place }
    }

    pub(crate) fn key(&self) -> Option<&[u8]> {
        self.key.as_deref()
    }

    /// `request` is whatever, besides the path, says what the request does. A refused request keeps no key.
    pub(crate) async fn attempt<Made: FromStr>(
        &self,
        tx: &mut TenantTx,
        owner: Uuid,
        request: impl FnOnce() -> Vec<u8>,
    ) -> Result<Attempt<Made>> {
        let Some(key) = &self.key else { return Ok(Attempt::First(Memo(None, PhantomData))) };
        let key = IdempotencyKey::new(owner, key, &[self.path.as_bytes(), &request()]);
        match tx.claim_key(&key).await? {
            KeyUse::Never => Ok(Attempt::First(Memo(Some(key), PhantomData))),
            KeyUse::Before(made) => made
                .parse()
                .map(Attempt::Repeat)
                .map_err(|_| Problem::internal("what an idempotency key has kept cannot be read")),
            KeyUse::WithAnotherRequest => {
                let detail = "This `Idempotency-Key` was used for another request. Use a new key for each new request.";
                Err(Problem::invalid("idempotency_key_reused", detail))
            }
        }
    }
}

impl<Made: ToString> Memo<Made> {
    /// Commits the transaction, and with it the outcome for repeats to find.
    pub(crate) async fn commit(self, mut tx: TenantTx, outcome: Made) -> Result<()> {
        if let Some(key) = &self.0 {
            tx.remember(key, &outcome.to_string()).await?;
        }
        Ok(tx.commit().await?)
    }
}
