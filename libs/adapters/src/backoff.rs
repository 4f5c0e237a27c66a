//! How long to pause before the next attempt.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;

/// Half a second after the first attempt, doubling up to eight, less up to a quarter so that runs spread out.
pub(crate) fn after(attempt: u32) -> Duration {
    let full = Duration::from_millis(500) * 2u32.pow(attempt.saturating_sub(1).min(4));
    full.mul_f64(rand::random_range(0.75..=1.0))
}

/// The pause that a server asks for: `retry-after-ms`, else `retry-after` as seconds or a date. Zero asks for
/// nothing, or all of a call's attempts would be spent at once.
pub(crate) fn asked_for(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok().map(str::trim);
    let span = |text: &str, unit: f64| Duration::try_from_secs_f64(text.parse::<f64>().ok()? * unit).ok();
    let until = |text| httpdate::parse_http_date(text).ok()?.duration_since(now).ok();
    let in_millis = header("retry-after-ms").and_then(|text| span(text, 0.001));
    let asked = in_millis.or_else(|| header("retry-after").and_then(|text| span(text, 1.0).or_else(|| until(text))));
    asked.filter(|pause| !pause.is_zero())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_is_read_in_each_form_that_providers_send() {
        let asked = |pairs: &[(&'static str, &str)]| {
            let headers = pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
            asked_for(&headers, SystemTime::UNIX_EPOCH).map(|pause| pause.as_millis())
        };
        assert_eq!(asked(&[("retry-after", "7"), ("retry-after-ms", "250")]), Some(250));
        assert_eq!(asked(&[("retry-after", "1.5")]), Some(1500));
        assert_eq!(asked(&[("retry-after", "Thu, 01 Jan 1970 00:00:30 GMT")]), Some(30_000));
        assert_eq!(asked(&[("retry-after", "0")]), None);
        assert_eq!(asked(&[("retry-after", "-1")]), None);
        assert_eq!(asked(&[("retry-after", "NaN")]), None);
    }
}
