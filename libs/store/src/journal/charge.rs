//! Reserves and settles model calls, in the transaction that commits them.

use remit_domain::{Allowance, Amount, Charge, Money, Shortfall};
use remit_kernel::Turn;
use time::Date;

use super::rows::NewCharge;
use crate::{Result, TenantTx, usage::days_of};

#[derive(sqlx::FromRow)]
struct Counter {
    tokens: i64,
    money: i64,
    steps: i64,
    reserved_tokens: i64,
    reserved_money: i64,
    reserved_steps: i64,
}

/// The keys of some counters, as columns.
#[derive(Default)]
struct Keys {
    meters: Vec<String>,
    budgets: Vec<String>,
    versions: Vec<i32>,
    starts: Vec<Date>,
    ends: Vec<Date>,
}

impl TenantTx {
    /// Makes the turn's charges. With a shortfall, drop the transaction.
    pub(super) async fn charge(&mut self, turn: &Turn, charges: &[NewCharge]) -> Result<Option<Shortfall>> {
        // A turn ends with its model call, if it has one.
        let Some(last) = turn.records().iter().rev().find_map(|record| record.charge.as_ref()) else { return Ok(None) };
        let checked = (!turn.allowances().is_empty()).then(|| (last, Keys::of(turn.allowances(), last)));
        if let Some((_, keys)) = &checked {
            self.open_counters(keys).await?;
        }
        sqlx::query("SELECT add_charges($1)").bind(charges).execute(self.connection()).await?;
        let Some((reservation, keys)) = checked else { return Ok(None) };
        let counters = self.read_counters(&keys).await?;
        let refusal = |held: fn(&Counter, Amount) -> Amount| {
            let mut each = turn.allowances().iter().zip(&counters);
            each.find_map(|(allowance, counter)| {
                allowance.budget.spec.refuses(counter.spent() + held(counter, reservation.reserved))
            })
        };
        let for_good = refusal(|_, own| own).map(|reason| (reason, false));
        let shortfall = for_good.or_else(|| Some((refusal(|counter, _| counter.reserved())?, true)));
        Ok(shortfall.map(|(reason, may_pass)| Shortfall { run: reservation.run, reason, may_pass }))
    }

    /// A new counter starts from the usage so far. It waits for the reservations and settlements that are committing,
    /// which could not see it, and which it would not see.
    async fn open_counters(&mut self, keys: &Keys) -> Result<()> {
        let is_any_missing: bool = sqlx::query_scalar(
            "SELECT missing FROM (SELECT EXISTS (
                SELECT FROM unnest($1::text[], $2::text[], $3::int[], $4::date[]) new (meter, budget, version, ends)
                WHERE NOT EXISTS (SELECT FROM counters c
                    WHERE (c.meter, c.ends, c.budget, c.version) = (new.meter, new.ends, new.budget, new.version) OFFSET 0)
             ) OFFSET 0) found (missing)
             WHERE CASE WHEN missing THEN pg_advisory_xact_lock(hashtext('remit.counters'), hashtext(current_tenant()::text))
                ELSE pg_advisory_xact_lock_shared(hashtext('remit.counters'), hashtext(current_tenant()::text)) END IS NOT NULL",
        )
        .bind(&keys.meters)
        .bind(&keys.budgets)
        .bind(&keys.versions)
        .bind(&keys.ends)
        .fetch_one(self.connection())
        .await?;
        if !is_any_missing {
            return Ok(());
        }
        sqlx::query(
            "WITH missing AS MATERIALIZED (
                SELECT * FROM unnest($1::text[], $2::text[], $3::int[], $4::date[], $5::date[]) new (meter, budget, version, starts, ends)
                WHERE NOT EXISTS (SELECT FROM counters c
                    WHERE (c.meter, c.ends, c.budget, c.version) = (new.meter, new.ends, new.budget, new.version) OFFSET 0)
             )
             INSERT INTO counters (meter, budget, version, starts, ends, tokens, money, steps, reserved_tokens, reserved_money, reserved_steps)
             SELECT * FROM missing, LATERAL (
                SELECT coalesce(sum(input_tokens + output_tokens), 0), coalesce(sum(money), 0), coalesce(sum(steps), 0),
                    coalesce(sum(reserved_tokens), 0), coalesce(sum(reserved_money), 0), coalesce(sum(reserved_steps), 0)
                FROM usage WHERE day >= starts AND day < ends AND meter = ANY (meters)) so_far
             ORDER BY meter, ends, budget ON CONFLICT DO NOTHING",
        )
        .bind(&keys.meters)
        .bind(&keys.budgets)
        .bind(&keys.versions)
        .bind(&keys.starts)
        .bind(&keys.ends)
        .execute(self.connection())
        .await?;
        Ok(())
    }

    /// In the order of the keys.
    async fn read_counters(&mut self, keys: &Keys) -> Result<Vec<Counter>> {
        let counters: Vec<Counter> = sqlx::query_as(
            "SELECT tokens, money, steps, reserved_tokens, reserved_money, reserved_steps
             FROM unnest($1::text[], $2::text[], $3::int[], $4::date[]) WITH ORDINALITY wanted (meter, budget, version, ends, place)
                JOIN counters USING (meter, ends, budget, version)
             ORDER BY place",
        )
        .bind(&keys.meters)
        .bind(&keys.budgets)
        .bind(&keys.versions)
        .bind(&keys.ends)
        .fetch_all(self.connection())
        .await?;
        if counters.len() == keys.meters.len() { Ok(counters) } else { Err("a budget has no counter".into()) }
    }
}

impl Keys {
    fn of(allowances: &[Allowance], reservation: &Charge) -> Self {
        let mut keys = Self::default();
        for Allowance { budget, meter } in allowances {
            let days = days_of(budget.spec.period, reservation.at);
            keys.meters.push(meter.to_string());
            keys.budgets.push(budget.spec.name.to_string());
            keys.versions.push(budget.version.cast_signed());
            keys.starts.push(days.start);
            keys.ends.push(days.end);
        }
        keys
    }
}

impl Counter {
    fn spent(&self) -> Amount {
        Amount { tokens: self.tokens, money: Money(self.money), steps: self.steps }
    }

    fn reserved(&self) -> Amount {
        Amount { tokens: self.reserved_tokens, money: Money(self.reserved_money), steps: self.reserved_steps }
    }
}
