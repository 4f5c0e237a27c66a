//! Request rates for each tenant and each principal, shared by every API process through Redis.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use redis::{
    RedisResult, Script,
    aio::{ConnectionManager, ConnectionManagerConfig},
};

use crate::{Redis, Unfit};

/// The generic cell rate algorithm, over both keys at once, so that a refused request uses up neither allowance.
/// A key holds the time at which its allowance is whole again. Up to one second's worth may be spent in a burst.
pub(crate) const ADMIT: &str = r"
local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
local whole = {}
for i, key in ipairs(KEYS) do
    whole[i] = math.max(tonumber(redis.call('GET', key)) or 0, now) + math.floor(1e6 / ARGV[i])
    if whole[i] - now > 1e6 then return {i, whole[i] - now - 1e6} end
end
for i, key in ipairs(KEYS) do
    redis.call('SET', key, string.format('%d', whole[i]), 'PX', 2000)
end
return {0, 0}
";

#[derive(Debug, Clone, Copy, clap::Args)]
pub struct Rates {
    /// Requests a second for one principal
    #[arg(long, env = "REMIT_PRINCIPAL_RATE", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    pub principal_rate: u32,
    /// Requests a second for one tenant
    #[arg(long, env = "REMIT_TENANT_RATE", default_value_t = 500, value_parser = clap::value_parser!(u32).range(1..))]
    pub tenant_rate: u32,
}

#[derive(Debug)]
pub struct Exceeded {
    /// `principal` or `tenant`.
    pub whose: &'static str,
    pub rate: u32,
    pub retry_after: Duration,
}

pub struct RateLimiter {
    redis: ConnectionManager,
    script: Script,
    rates: Rates,
    failing: AtomicBool,
}

impl RateLimiter {
    pub fn open(redis: &Redis, rates: Rates) -> Result<Self, Unfit> {
        let patience = Some(Duration::from_millis(500));
        let config = ConnectionManagerConfig::new()
            .set_number_of_retries(0)
            .set_connection_timeout(patience)
            .set_response_timeout(patience);
        let redis = ConnectionManager::new_lazy_with_config(redis.client()?, config)
            .map_err(|error| Unfit::wrong("REMIT_REDIS_URL", error))?;
        Ok(Self { redis, script: Script::new(ADMIT), rates, failing: AtomicBool::new(false) })
    }

    /// While Redis is away, requests pass: rate limits protect capacity, and no promise rests on them.
    pub async fn admit(&self, tenant: &str, principal: &str) -> Result<(), Exceeded> {
        let mut call = self.script.prepare_invoke();
        call.key(format!("remit:rate:{{{tenant}}}:{principal}")).arg(self.rates.principal_rate);
        call.key(format!("remit:rate:{{{tenant}}}")).arg(self.rates.tenant_rate);
        let answer: RedisResult<(u8, u64)> = call.invoke_async(&mut self.redis.clone()).await;
        if let (false, Err(error)) = (self.failing.swap(answer.is_err(), Ordering::Relaxed), &answer) {
            tracing::warn!(%error, "Redis does not answer, so rate limits are off until it does");
        }
        let (whose, rate, micros) = match answer {
            Ok((1, micros)) => ("principal", self.rates.principal_rate, micros),
            Ok((2, micros)) => ("tenant", self.rates.tenant_rate, micros),
            Ok(_) | Err(_) => return Ok(()),
        };
        Err(Exceeded { whose, rate, retry_after: Duration::from_micros(micros) })
    }

    pub async fn is_up(&self) -> bool {
        redis::cmd("PING").exec_async(&mut self.redis.clone()).await.is_ok()
    }
}
