//! Bounds the work of a run's expressions by counting it, so that the same run always stops at the same place.
//!
//! CEL always ends, but can take time and memory that grow fast with its input. So each expression is rewritten to pay
//! for the values that it handles, by the functions here. No expression that people write can name them.

use std::cell::Cell;

use cel::{
    DeclarationError, Env, ExecutionError,
    common::{
        types::{CelBytes, CelInt, CelList, CelMap, CelString, DYN_TYPE},
        value::{CowVal, Val},
    },
};
use remit_domain::limits;

/// Pays for all of a value.
pub(super) const WEIGH: &str = "@weigh";
/// Pays for a text's length, and not for what a list or a map holds.
pub(super) const SKIM: &str = "@skim";
/// Pays for a loop ahead of it, and puts a map's keys in order.
pub(super) const RANGE: &str = "@range";

thread_local! {
    /// CEL's functions take no state, so what is left is lent to them here.
    static LENT: Cell<i64> = const { Cell::new(0) };
}

pub(super) struct Fuel(i64);

impl Default for Fuel {
    fn default() -> Self {
        Self(limits::GRAPH_WORK)
    }
}

impl Fuel {
    pub(super) fn is_spent(&self) -> bool {
        self.0 < 0
    }

    pub(super) fn pay(&mut self, units: usize) -> Result<(), String> {
        self.0 = self.0.saturating_sub_unsigned(units as u64);
        if self.is_spent() { Err("the run's expressions have done too much work".into()) } else { Ok(()) }
    }

    pub(super) fn lend<T>(&mut self, evaluate: impl FnOnce() -> T) -> T {
        LENT.set(self.0);
        let value = evaluate();
        self.0 = LENT.get();
        value
    }
}

pub(super) fn weight(value: &dyn Val) -> usize {
    let items =
        value.downcast_ref::<CelList>().into_iter().flat_map(|list| list.inner()).map(|item| weight(item.as_ref()));
    let fields = value.downcast_ref::<CelMap>().into_iter().flat_map(|map| map.inner());
    length(value) + items.chain(fields.map(|(key, value)| length(key.inner()) + weight(value.as_ref()))).sum::<usize>()
}

fn length(value: &dyn Val) -> usize {
    let text = value.downcast_ref::<CelString>().map(|text| text.inner().len());
    1 + text.or_else(|| value.downcast_ref::<CelBytes>().map(|bytes| bytes.inner().len())).unwrap_or(0) / 8
}

pub(super) fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_overload(WEIGH, WEIGH, vec![DYN_TYPE], |arguments| paid(arguments, weight))?;
    env.add_overload(SKIM, SKIM, vec![DYN_TYPE], |arguments| paid(arguments, length))?;
    env.add_overload(RANGE, RANGE, vec![DYN_TYPE, DYN_TYPE], range)
}

fn paid<'b, 'v>(
    arguments: Vec<CowVal<'b, 'v>>,
    price: impl Fn(&dyn Val) -> usize,
) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let value = arguments.into_iter().next().filter(|_| LENT.get() >= 0).ok_or(ExecutionError::Interrupted)?;
    LENT.set(LENT.get().saturating_sub_unsigned(price(value.as_ref()) as u64));
    if LENT.get() < 0 { Err(ExecutionError::Interrupted) } else { Ok(value) }
}

/// Its second argument is the price of one turn of the loop.
fn range<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let turn = arguments.last().and_then(|turn| turn.downcast_ref::<CelInt>()).map_or(1, |turn| *turn.inner());
    let turns = |value: &dyn Val| value.as_sizer().map_or(0, |sized| *sized.size().inner());
    let value = paid(arguments, |value| weight(value).saturating_add(turns(value).saturating_mul(turn) as usize))?;
    let Some(map) = value.downcast_ref::<CelMap>() else { return Ok(value) };
    let mut keys = Vec::from_iter(map.inner().keys().map(|key| key.inner().clone_as_boxed()));
    keys.sort_by_cached_key(|key| super::datum::to_json(key.as_ref(), 0).map(|key| key.to_string()));
    Ok(CowVal::owned(CelList::from(keys)))
}
