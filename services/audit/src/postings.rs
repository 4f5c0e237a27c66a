//! The index: for each term and each block of the log, a bitmap of the records that have the term.

use std::{collections::BTreeMap, ops::RangeInclusive};

use remit_domain::{AuditField, Timestamp, hex};
use remit_wire::proto::AuditFilter;

use crate::{
    arrival::Arrival,
    log::{Open, Result},
};

/// Records in a block. `audit.postings` has it too.
pub(crate) const BLOCK: u64 = 1024;

#[derive(Clone)]
pub(crate) struct Members([u8; BLOCK as usize / 8]);

impl Members {
    pub(crate) fn of(indexes: impl IntoIterator<Item = u64>) -> Self {
        let mut members = Self([0; _]);
        indexes.into_iter().for_each(|index| members.add(index));
        members
    }

    fn add(&mut self, index: u64) {
        self.0[(index % BLOCK / 8) as usize] |= 0x80 >> (index % 8);
    }

    pub(crate) fn keep_only(&mut self, others: &Self) {
        self.0.iter_mut().zip(others.0).for_each(|(own, other)| *own &= other);
    }

    /// As Postgres casts text to bits.
    pub(crate) fn literal(&self) -> String {
        format!("x{}", hex(&self.0))
    }
}

/// Through the log: from old records to new, or back.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Way {
    On,
    Back,
}

impl Way {
    pub(crate) fn of(newest_first: bool) -> Self {
        if newest_first { Self::Back } else { Self::On }
    }

    /// `items` are in the order of the log.
    pub(crate) fn order<T>(self, mut items: Vec<T>) -> Vec<T> {
        if self == Self::Back {
            items.reverse();
        }
        items
    }
}

/// A block's records that have all of a filter's terms.
pub(crate) struct Hit {
    pub(crate) block: u64,
    pub(crate) members: Members,
    /// They are all in the filter's period. If not, each must be looked at.
    pub(crate) is_exact: bool,
}

impl Hit {
    pub(crate) fn indexes(&self) -> impl Iterator<Item = u64> {
        let is_member = |place: &u64| self.members.0[(place / 8) as usize] & (0x80 >> (place % 8)) != 0;
        (0..BLOCK).filter(is_member).map(|place| self.block * BLOCK + place)
    }
}

/// The postings of some records, as the columns that one statement takes.
#[derive(Default)]
pub(crate) struct Postings {
    fields: Vec<&'static str>,
    values: Vec<String>,
    blocks: Vec<i64>,
    members: Vec<String>,
    earliest: Vec<i64>,
    latest: Vec<i64>,
    /// The bits that are set, in all.
    pub(crate) terms: u64,
}

impl Postings {
    pub(crate) fn of<'a>(records: impl IntoIterator<Item = (u64, &'a Arrival)>) -> Self {
        let mut by_term = BTreeMap::<(AuditField, &str, u64), (Members, Timestamp, Timestamp)>::new();
        for (index, Arrival { terms, time, .. }) in records {
            for (field, value) in terms {
                let posting = by_term.entry((*field, value, index / BLOCK));
                let (members, earliest, latest) = posting.or_insert_with(|| (Members::of([]), *time, *time));
                members.add(index);
                (*earliest, *latest) = (*time.min(earliest), *time.max(latest));
            }
        }
        let mut postings = Self::default();
        for ((field, value, block), (members, earliest, latest)) in by_term {
            postings.fields.push(field.as_str());
            postings.values.push(value.into());
            postings.blocks.push(block.cast_signed());
            postings.terms += members.0.iter().map(|byte| u64::from(byte.count_ones())).sum::<u64>();
            postings.members.push(members.literal());
            postings.earliest.push(earliest.micros());
            postings.latest.push(latest.micros());
        }
        postings
    }

    fn bound_to(&self, statement: &'static str) -> sqlx::query::Query<'_, sqlx::Postgres, sqlx::postgres::PgArguments> {
        let query = sqlx::query(statement).bind(&self.fields).bind(&self.values).bind(&self.blocks);
        query.bind(&self.members).bind(&self.earliest).bind(&self.latest)
    }
}

impl Open {
    pub(crate) async fn post(&mut self, postings: &Postings) -> Result<()> {
        let upsert = postings.bound_to(
            "INSERT INTO audit.postings AS old (field, value, block, members, earliest, latest)
             SELECT field, value, block, members::bit(1024), earliest, latest
             FROM unnest($1::text[], $2::text[], $3::bigint[], $4::text[], $5::bigint[], $6::bigint[]) new (field, value, block, members, earliest, latest)
             ON CONFLICT (tenant_id, field, value, block) DO UPDATE SET members = old.members | excluded.members,
                earliest = least(old.earliest, excluded.earliest), latest = greatest(old.latest, excluded.latest)",
        );
        upsert.execute(&mut *self.tx).await?;
        Ok(())
    }

    /// Whether queries find all that these postings say.
    pub(crate) async fn has_posted(&mut self, postings: &Postings) -> Result<bool> {
        let lacking = postings.bound_to(
            "SELECT FROM unnest($1::text[], $2::text[], $3::bigint[], $4::text[], $5::bigint[], $6::bigint[]) due (field, value, block, members, earliest, latest)
             WHERE NOT EXISTS (SELECT FROM audit.postings p WHERE (p.field, p.value, p.block) = (due.field, due.value, due.block)
                AND p.members & due.members::bit(1024) = due.members::bit(1024) AND p.earliest <= due.earliest AND p.latest >= due.latest OFFSET 0)
             LIMIT 1",
        );
        Ok(lacking.fetch_optional(&mut *self.tx).await?.is_none())
    }

    pub(crate) async fn terms_posted(&mut self) -> Result<u64> {
        let sum = sqlx::query_scalar("SELECT coalesce(sum(bit_count(members)), 0)::bigint FROM audit.postings");
        Ok(sum.fetch_one(&mut *self.tx).await.map(i64::cast_unsigned)?)
    }

    /// By block, the records that have any of these values.
    pub(crate) async fn with_any(&mut self, field: AuditField, values: &[String]) -> Result<BTreeMap<u64, Members>> {
        let query = sqlx::query_as(
            "SELECT block, substr(bit_send(bit_or(members)), 5) FROM audit.postings WHERE field = $1 AND value = ANY ($2) GROUP BY block",
        );
        let rows: Vec<(i64, Vec<u8>)> = query.bind(field.as_str()).bind(values).fetch_all(&mut *self.tx).await?;
        Ok(rows
            .into_iter()
            .filter_map(|(block, bits)| Some((block.cast_unsigned(), Members(bits.try_into().ok()?))))
            .collect())
    }

    /// The next blocks that have a match. It walks the first term's postings, and looks up the others'.
    pub(crate) async fn hits(
        &mut self,
        filter: &AuditFilter,
        blocks: RangeInclusive<u64>,
        way: Way,
        most: i64,
    ) -> Result<Vec<Hit>> {
        let mut terms: Vec<(&str, &str)> = filter.terms.iter().map(|term| (&*term.field, &*term.value)).collect();
        terms.sort_by_key(|(field, _)| field.parse::<AuditField>().ok());
        terms.extend(terms.is_empty().then_some((AuditField::All.as_str(), "")));
        let (fields, values): (Vec<&str>, Vec<&str>) = terms.into_iter().unzip();
        macro_rules! walk {
            ($order:literal) => {
                concat!(
                    "SELECT block, substr(bit_send(shared), 5), earliest >= $5 AND latest < $6
                     FROM (SELECT * FROM audit.postings WHERE field = $1 AND value = $2 AND block BETWEEN $7 AND $9
                            AND latest >= $5 AND earliest < $6 ORDER BY block ", $order, " OFFSET 0) p,
                        LATERAL (SELECT coalesce(bit_and(other.members) & p.members, p.members) AS shared, count(*) AS found
                            FROM unnest($3::text[], $4::text[]) term (field, value), LATERAL (SELECT members FROM audit.postings o
                                WHERE (o.field, o.value, o.block) = (term.field, term.value, p.block) OFFSET 0) other) rest
                     WHERE found = cardinality($3) AND bit_count(shared) > 0 ORDER BY block ", $order, " LIMIT $8"
                )
            };
        }
        let rows: Vec<(i64, Vec<u8>, bool)> =
            sqlx::query_as(if way == Way::Back { walk!("DESC") } else { walk!("ASC") })
                .bind(fields[0])
                .bind(values[0])
                .bind(&fields[1..])
                .bind(&values[1..])
                .bind(filter.since_micros.unwrap_or(i64::MIN))
                .bind(filter.until_micros.unwrap_or(i64::MAX))
                .bind(blocks.start().cast_signed())
                .bind(most)
                .bind(blocks.end().cast_signed())
                .fetch_all(&mut *self.tx)
                .await?;
        let hit = |(block, bits, is_exact): (i64, Vec<u8>, bool)| {
            Some(Hit { block: block.cast_unsigned(), members: Members(bits.try_into().ok()?), is_exact })
        };
        Ok(rows.into_iter().filter_map(hit).collect())
    }
}
