//! Expressions and zones, and the runs that they make.

#![cfg(test)]

use std::{iter::successors, time::Duration};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use remit_domain::Timestamp;
use remit_timetable::{Cron, moment};

const BERLIN: &str = "Europe/Berlin";
const LORD_HOWE: &str = "Australia/Lord_Howe";

/// RFC 3339 without the seconds.
fn at(text: &str) -> Timestamp {
    format!("{}:00{}", &text[..16], &text[16..]).parse().unwrap()
}

fn runs(expression: &str, zone: &str, after: &str, count: usize) -> Vec<Timestamp> {
    let cron = Cron::parse(expression, zone).unwrap();
    successors(Some(at(after)), |time| cron.next_after(*time)).skip(1).take(count).collect()
}

#[track_caller]
fn assert_runs(expression: &str, zone: &str, after: &str, expected: &[&str]) {
    let expected: Vec<_> = expected.iter().copied().map(at).collect();
    assert_eq!(runs(expression, zone, after, expected.len()), expected, "{expression}");
}

fn waits(expression: &str, zone: &str, after: &str, count: usize) -> Vec<u64> {
    runs(expression, zone, after, count + 1).windows(2).map(|pair| pair[1].since(pair[0]).as_secs() / 60).collect()
}

#[test]
fn a_skipped_time_of_day_runs_once_at_the_jump() {
    let night = "2027-03-28T00:00+01:00";
    assert_runs("30 2 * * *", BERLIN, night, &["2027-03-28T03:00+02:00", "2027-03-29T02:30+02:00"]);
    assert_runs("30 2,14 * * *", BERLIN, night, &["2027-03-28T03:00+02:00", "2027-03-28T14:30+02:00"]);
    assert_runs("0,30 2,3 * * *", BERLIN, night, &["2027-03-28T03:00+02:00", "2027-03-28T03:30+02:00"]);
}

#[test]
fn a_repeated_time_of_day_runs_the_first_time() {
    let night = "2027-10-31T00:00+02:00";
    assert_runs("30 2 * * *", BERLIN, night, &["2027-10-31T02:30+02:00", "2027-11-01T02:30+01:00"]);
    assert_runs("30 2,14 * * *", BERLIN, night, &["2027-10-31T02:30+02:00", "2027-10-31T14:30+01:00"]);
}

#[test]
fn an_interval_keeps_its_pace_through_both_nights() {
    for evening in ["2027-03-27T22:00Z", "2027-10-30T22:00Z"] {
        assert_eq!(waits("*/20 * * * *", BERLIN, evening, 24), [20; 24]);
        assert_eq!(waits("30 0-23 * * *", BERLIN, evening, 8), [60; 8]);
        assert_eq!(waits("@hourly", BERLIN, evening, 8), [60; 8]);
    }
}

#[test]
fn a_search_from_inside_the_repeated_hour_knows_which_pass_it_is_in() {
    assert_runs("30 2 * * *", BERLIN, "2027-10-31T02:10+02:00", &["2027-10-31T02:30+02:00"]);
    assert_runs("30 2 * * *", BERLIN, "2027-10-31T02:10+01:00", &["2027-11-01T02:30+01:00"]);
    assert_runs("*/20 * * * *", BERLIN, "2027-10-31T02:50+02:00", &["2027-10-31T02:00+01:00"]);
    assert_runs("*/20 * * * *", BERLIN, "2027-10-31T02:10+01:00", &["2027-10-31T02:20+01:00"]);
}

#[test]
fn a_shift_of_half_an_hour_follows_the_same_rules() {
    let (spring, autumn) = ("2027-10-03T01:00+10:30", "2027-04-04T01:00+11:00");
    assert_runs("15 2 * * *", LORD_HOWE, spring, &["2027-10-03T02:30+11:00", "2027-10-04T02:15+11:00"]);
    assert_runs("45 1 * * *", LORD_HOWE, autumn, &["2027-04-04T01:45+11:00", "2027-04-05T01:45+10:30"]);
    for night in [spring, autumn] {
        assert_eq!(waits("*/15 * * * *", LORD_HOWE, night, 12), [15; 12]);
        assert_eq!(waits("*/20 * * * *", LORD_HOWE, night, 4), [20, 30, 20, 20]);
    }
}

#[test]
fn a_shift_at_midnight_loses_no_day_and_doubles_none() {
    let havana = "America/Havana";
    assert_runs("@daily", havana, "2024-03-09T12:00Z", &["2024-03-10T01:00-04:00", "2024-03-11T00:00-04:00"]);
    assert_runs("@daily", havana, "2024-11-02T12:00Z", &["2024-11-03T00:00-04:00", "2024-11-04T00:00-05:00"]);
    // This jump lands on Sunday, and the run is Saturday's.
    assert_runs("30 23 * * SAT", "America/Nuuk", "2024-03-30T12:00Z", &["2024-03-31T00:00-01:00"]);
}

#[test]
fn names_ranges_steps_and_nicknames_are_read() {
    for (expression, next) in [
        (" 30\t9 * * mon-fri\n", "2027-01-04T09:30Z"),
        ("0 0 1 Mar,SEP *", "2027-03-01T00:00Z"),
        ("5/15 * * * *", "2027-01-01T12:05Z"),
        ("0 8-18/5 * * *", "2027-01-01T13:00Z"),
        ("0 0 * * 7", "2027-01-03T00:00Z"),
        ("0 0 13 * MON", "2027-01-04T00:00Z"),
        ("0 0 L * *", "2027-01-31T00:00Z"),
        ("0 0 29 2 *", "2028-02-29T00:00Z"),
        ("* * * 2 MON#5", "2044-02-29T00:00Z"),
        ("@Weekly", "2027-01-03T00:00Z"),
    ] {
        assert_runs(expression, "utc", "2027-01-01T12:00Z", &[next]);
    }
}

#[test]
fn a_refused_expression_is_told_why() {
    for (expression, cause) in [
        ("0 30 2 * * *", "it has 6 fields"),
        ("0 30 2 * * * 2027", "no seconds and no year"),
        ("", "write five fields"),
        ("0 0 30 2 *", "never fires"),
        ("* * 31 4,6 *", "never fires"),
        ("*/90 * * * *", "minute field is 1 to 60, not 90"),
        ("* */0 * * *", "hour field is 1 to 24, not 0"),
        ("60 * * * *", "out of bounds"),
        ("@dayly", "did you mean `@daily`?"),
        ("@reboot", "one of @hourly"),
        (&"1,".repeat(300), "longer than 512 bytes"),
    ] {
        let refusal = Cron::parse(expression, "UTC").unwrap_err().0;
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn a_zone_is_found_in_any_case_and_a_near_miss_gets_a_hint() {
    assert_runs("@daily", " eUROPE/berlin ", "2027-01-01T12:00Z", &["2027-01-01T23:00Z"]);
    let refusal = |zone: &str| Cron::parse("@daily", zone).unwrap_err().0;
    assert!(refusal("Europe/Berln").ends_with("did you mean `Europe/Berlin`?"));
    assert!(refusal("new york").ends_with("did you mean `America/New_York`?"));
    for zone in ["", "Etc/Unknown", "+01:00", &"é".repeat(100_000)] {
        assert!(refusal(zone).contains("is not a time zone"));
    }
}

#[test]
fn a_moment_is_read_by_its_offset_or_else_in_the_zone() {
    for (text, expected) in [
        ("2027-07-01T09:30:00-04:00", "2027-07-01T13:30Z"),
        ("2027-07-01t09:30:00z", "2027-07-01T09:30Z"),
        (" 2027-07-01 09:30 ", "2027-07-01T07:30Z"),
        ("2027-03-28T02:30", "2027-03-28T03:00+02:00"),
        ("2027-10-31T02:30:00", "2027-10-31T02:30+02:00"),
    ] {
        assert_eq!(moment(text, BERLIN), Ok(at(expected)), "{text}");
    }
    for text in ["", "2027-07-01", "01/07/2027 09:30", "2027-02-30 09:30", "2027-07-01T09:30[UTC]", "9999-12-31T23:59Z"]
    {
        assert!(moment(text, BERLIN).unwrap_err().0.contains("is not a date and time"), "{text}");
    }
}

#[test]
fn the_ends_of_time_have_no_next_run() {
    let ends = [Timestamp::NEVER, Timestamp::from_micros(i64::MIN), at("9999-12-30T00:00Z"), at("5001-01-01T00:00Z")];
    for expression in ["* * * * *", "@daily"] {
        let cron = Cron::parse(expression, BERLIN).unwrap();
        assert_eq!(ends.map(|end| cron.next_after(end)), [None; 4]);
    }
}

#[test]
fn the_next_run_is_strictly_later_and_the_same_from_anywhere_before_it() {
    let changes = [
        (BERLIN, "2027-03-28T01:00Z"),
        (BERLIN, "2027-10-31T01:00Z"),
        (LORD_HOWE, "2027-04-03T15:00Z"),
        (LORD_HOWE, "2027-10-02T15:30Z"),
        ("America/Havana", "2024-11-03T05:00Z"),
        ("Pacific/Apia", "2011-12-30T10:00Z"),
        ("UTC", "1970-01-01T00:00Z"),
    ];
    for seed in 0..2_000 {
        let mut dice = StdRng::seed_from_u64(seed);
        let (zone, change) = changes.choose(&mut dice).unwrap();
        let fields = [["*", "*/20", "0", "30,59"], ["*", "2", "0-3", "*/2"], ["* * *", "* * *", "* * SUN", "L * *"]];
        let cron = Cron::parse(&fields.map(|field| *field.choose(&mut dice).unwrap()).join(" "), zone).unwrap();
        let after = Timestamp::from_micros(at(change).micros() + dice.random_range(-7_200_000_000..7_200_000_000));
        let next = cron.next_after(after).unwrap();
        assert!(next > after && next.micros() % 60_000_000 == 0, "seed {seed}");
        for between in [dice.random_range(after.micros()..next.micros()), next.micros() - 1] {
            assert_eq!(cron.next_after(Timestamp::from_micros(between)), Some(next), "seed {seed}");
        }
        assert!(cron.next_after(next).unwrap().since(next) >= Duration::from_secs(60), "seed {seed}");
    }
}

#[test]
fn a_jumbled_expression_is_refused_or_fires() {
    let pieces = ["*", "0", "1", "7", "31", "65535", "-", "/", ",", "L", "W", "#", "?", "+", "SUN", "FEB", "ß", "@"];
    let now = at("2027-01-01T00:00Z");
    for seed in 0..20_000 {
        let mut dice = StdRng::seed_from_u64(seed);
        let mut fields = ["*"; 5].map(String::from);
        for _ in 0..dice.random_range(1..3) {
            let field = (0..dice.random_range(1..5)).map(|_| *pieces.choose(&mut dice).unwrap()).collect();
            fields[dice.random_range(0..5)] = field;
        }
        match Cron::parse(&fields.join(" "), BERLIN) {
            Ok(cron) => assert!(cron.next_after(now) > Some(now), "{fields:?}"),
            Err(refusal) => assert!(refusal.0.contains("is not a schedule"), "{fields:?}"),
        }
    }
}
