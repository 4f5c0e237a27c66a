//! What model calls cost, and how much of it may be spent.

use std::{fmt, ops, sync::Arc};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{AgentName, BudgetName, Invalid, ModelName, PrincipalId, RunId, ScopeName, Timestamp, Usage, Versioned};

/// No call is believed to have used more. It keeps a month's sums within 64 bits.
const MOST_TOKENS: u64 = 1_000_000_000;
const MOST_MICROS: i64 = 10_000_000_000_000;

/// Millionths of whatever currency the prices are in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "f64", into = "f64")]
#[schema(value_type = f64)]
pub struct Money(pub i64);

impl TryFrom<f64> for Money {
    type Error = Invalid;

    fn try_from(amount: f64) -> Result<Self, Invalid> {
        let micros = Self((amount * 1e6).round() as i64);
        let is_exact = (0.0..=1e9).contains(&amount) && f64::from(micros) == amount;
        is_exact
            .then_some(micros)
            .ok_or_else(|| Invalid("an amount is 0 to 1,000,000,000, with up to six decimals".into()))
    }
}

impl From<Money> for f64 {
    fn from(Money(micros): Money) -> Self {
        micros as f64 / 1e6
    }
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f64::from(*self).fmt(f)
    }
}

/// For a million tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: Money,
    pub output: Money,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, ToSchema, Deserialize)]
pub struct Amount {
    pub tokens: i64,
    pub money: Money,
    /// Model replies.
    pub steps: i64,
}

impl Usage {
    pub fn capped(self) -> Self {
        Self { input_tokens: self.input_tokens.min(MOST_TOKENS), output_tokens: self.output_tokens.min(MOST_TOKENS) }
    }
}

impl Price {
    /// Money is rounded up.
    pub fn of(self, usage: Usage, steps: i64) -> Amount {
        let Usage { input_tokens, output_tokens } = usage.capped();
        let cost = |tokens: u64, price: Money| u128::from(tokens) * u128::from(price.0.unsigned_abs());
        let micros = (cost(input_tokens, self.input) + cost(output_tokens, self.output)).div_ceil(1_000_000);
        let money = Money(i64::try_from(micros).unwrap_or(i64::MAX).min(MOST_MICROS));
        Amount { tokens: (input_tokens + output_tokens).cast_signed(), money, steps }
    }
}

impl ops::Add for Amount {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        Self {
            tokens: self.tokens + more.tokens,
            money: Money(self.money.0 + more.money.0),
            steps: self.steps + more.steps,
        }
    }
}

impl ops::Neg for Amount {
    type Output = Self;

    fn neg(self) -> Self {
        Self { tokens: -self.tokens, money: Money(-self.money.0), steps: -self.steps }
    }
}

words! {
    /// Whose use is counted together.
    Per { Run = "run", Principal = "principal", Agent = "agent", Scope = "scope", Tenant = "tenant" }
}

words! {
    /// What a usage report has a row for.
    Grouping { Run = "run", Principal = "principal", Agent = "agent", Scope = "scope", Model = "model", Day = "day", Month = "month", Tenant = "tenant" }
}

words! {
    /// By the calendar, in UTC.
    Period { Day = "day", Month = "month" }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BudgetSpec {
    pub name: BudgetName,
    pub per: Per,
    /// The one principal, agent or scope that it is for. By default, each has this much.
    #[serde(default)]
    pub only: Option<String>,
    /// Required, except per run.
    #[serde(default)]
    pub period: Option<Period>,
    #[serde(default)]
    pub tokens: Option<u64>,
    #[serde(default)]
    pub money: Option<Money>,
    #[serde(default)]
    pub steps: Option<u64>,
}

impl BudgetSpec {
    /// Why `total` is too much, if it is.
    pub fn refuses(&self, total: Amount) -> Option<String> {
        let over = |limit: Option<u64>, used: i64| limit.filter(|limit| used.unsigned_abs() > *limit);
        let limit = (over(self.steps, total.steps).map(|steps| format!("{steps} steps")))
            .or_else(|| over(self.tokens, total.tokens).map(|tokens| format!("{tokens} tokens")))
            .or_else(|| self.money.filter(|most| total.money > *most).map(|most| format!("{most} in money")))?;
        let period = self.period.map(|period| format!(" a {period}")).unwrap_or_default();
        let Self { name, per, .. } = self;
        Some(format!(
            "The budget `{name}` allows the {per} {limit}{period}, and the next model call could go over that."
        ))
    }
}

/// Something whose use is added up across runs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Meter {
    Tenant,
    Principal(PrincipalId),
    Agent(AgentName),
    /// With the scopes below it.
    Scope(ScopeName),
}

impl fmt::Display for Meter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scope(scope) if !scope.is_org() => write!(f, "scope:{scope}"),
            Self::Tenant | Self::Scope(_) => f.write_str("tenant"),
            Self::Principal(id) => write!(f, "principal:{id}"),
            Self::Agent(agent) => write!(f, "agent:{agent}"),
        }
    }
}

/// One budget, as it applies to one meter.
#[derive(Debug, Clone)]
pub struct Allowance {
    pub budget: Arc<Versioned<BudgetSpec>>,
    pub meter: Meter,
}

/// Why a run's next model call could not be reserved.
#[derive(Debug, Clone)]
pub struct Shortfall {
    pub run: RunId,
    pub reason: String,
    /// There would be room, but for what calls in flight have reserved.
    pub may_pass: bool,
}

/// How a model call is to be paid for. It is in the journal, so any worker settles the call alike.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Billing {
    pub price: Price,
    /// The most that it can use. Only a call that a budget applies to has this.
    pub reserved: Option<Usage>,
    /// The session's scope and those above it, without `org`.
    pub scopes: Vec<ScopeName>,
}

/// A reservation, or a settlement that gives one back.
#[derive(Debug, Clone)]
pub struct Charge {
    pub run: RunId,
    pub principal: PrincipalId,
    pub agent: AgentName,
    pub scope: crate::Scope,
    pub model: ModelName,
    /// Of the intent, so that a call is settled in the period that it was reserved in.
    pub at: Timestamp,
    pub meters: Vec<Meter>,
    pub reserved: Amount,
    pub used: Usage,
    pub spent: Amount,
}
