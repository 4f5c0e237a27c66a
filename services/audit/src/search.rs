//! Pages and counts of the records that match a filter.

use remit_domain::{AuditField, TenantId, limits};
use remit_wire::{
    Message,
    proto::{AuditCount, AuditCounts, AuditFilter, AuditPage, AuditQuery, AuditRecord, audit_counts::Count},
};

use crate::{
    log::{Log, Result, Row},
    postings::{BLOCK, Members, Way},
};

/// With one more record, a page still fits in a NATS message.
const PAGE_BYTES: usize = 512 * 1024;

impl Log {
    pub(crate) async fn page(&self, tenant: TenantId, query: AuditQuery) -> Result<AuditPage> {
        let (filter, most) = (query.filter.unwrap_or_default(), (query.limit as usize).clamp(1, limits::PAGE_ITEMS));
        let mut log = self.read(tenant).await?;
        let (way, end) = (Way::of(query.newest_first), query.to_index.map_or(log.size, |end| end.min(log.size)));
        let (mut left, mut bytes) = (query.from_index..end, 0);
        let mut page = AuditPage { log_size: log.size, ..AuditPage::default() };
        while !left.is_empty() {
            let hits = log.hits(&filter, left.start / BLOCK..=(left.end - 1) / BLOCK, way, 8).await?;
            let Some(last) = hits.last() else { break };
            let matches = hits.iter().flat_map(|hit| way.order(hit.indexes().collect()));
            let wanted: Vec<u64> = matches.filter(|index| left.contains(index)).take(most.max(100) + 1).collect();
            let seen = wanted.last().map_or(last.block * BLOCK..(last.block + 1) * BLOCK, |last| *last..last + 1);
            for row in way.order(log.rows(wanted).await?).into_iter().filter(|row| is_in_period(row, &filter)) {
                if page.items.len() == most || bytes > PAGE_BYTES {
                    return Ok(AuditPage { next_index: row.index + u64::from(way == Way::Back), more: true, ..page });
                }
                bytes += row.record.len();
                page.items.push(row.into());
            }
            left = if way == Way::Back { left.start..seen.start } else { seen.end..left.end };
        }
        let next_index = if way == Way::Back { query.from_index } else { end.max(query.from_index) };
        Ok(AuditPage { next_index, ..page })
    }

    /// It reads records only in the blocks that straddle an end of the period.
    pub(crate) async fn count(&self, tenant: TenantId, count: AuditCount) -> Result<AuditCounts> {
        let (filter, mut log) = (count.filter.unwrap_or_default(), self.read(tenant).await?);
        let mut hits = log.hits(&filter, 0..=log.size / BLOCK, Way::On, i64::MAX).await?;
        if !filter.any_source.is_empty() {
            let sourced = log.with_any(AuditField::Source, &filter.any_source).await?;
            hits.retain_mut(|hit| sourced.get(&hit.block).inspect(|members| hit.members.keep_only(members)).is_some());
        }
        for hit in hits.iter_mut().filter(|hit| !hit.is_exact) {
            let rows = log.rows(hit.indexes()).await?;
            hit.members = Members::of(rows.iter().filter(|row| is_in_period(row, &filter)).map(|row| row.index));
        }
        let counts: Vec<(String, i64)> = sqlx::query_as(
            "WITH hits AS MATERIALIZED (SELECT block, bits::bit(1024) FROM unnest($1::bigint[], $2::text[]) hit (block, bits))
             SELECT value, sum(bit_count(members & bits))::bigint FROM audit.postings JOIN hits USING (block)
             WHERE field = $3 AND ($4::text IS NULL OR value > $4) AND bit_count(members & bits) > 0
             GROUP BY value ORDER BY value LIMIT $5",
        )
        .persistent(false)
        .bind(hits.iter().map(|hit| hit.block.cast_signed()).collect::<Vec<_>>())
        .bind(hits.iter().map(|hit| hit.members.literal()).collect::<Vec<_>>())
        .bind(count.by)
        .bind(count.after)
        .bind(i64::from(count.limit).min(limits::PAGE_ITEMS as i64 + 1))
        .fetch_all(&mut *log.tx)
        .await?;
        let counts = counts.into_iter().map(|(value, records)| Count { value, records: records.cast_unsigned() });
        Ok(AuditCounts { counts: counts.collect() })
    }
}

fn is_in_period(row: &Row, filter: &AuditFilter) -> bool {
    let period = filter.since_micros.unwrap_or(i64::MIN)..filter.until_micros.unwrap_or(i64::MAX);
    period == (i64::MIN..i64::MAX)
        || AuditRecord::decode(row.record.as_slice()).is_ok_and(|record| period.contains(&record.time_micros))
}
