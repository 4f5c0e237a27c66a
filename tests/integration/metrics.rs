//! What an operator sees of the services: metrics, and logs.

use crate::harness::*;

#[tokio::test]
async fn metrics_show_the_queue_the_steps_the_verdicts_and_the_audit_lag() {
    let stack = Stack::private(0, &[]);
    let json_logs = [("REMIT_LOG_FORMAT", "JSON"), ("REMIT_LOG", "warn,remit=debug")];
    let (api, acme) = (stack.monitored("api", &json_logs), Company::on(&stack).await);
    api.until("ready").await;
    let alice = Client::new(&api.url, &acme.alice.token);
    let (session, lookup) = (alice.session().await, acme.hold("lookup"));
    let run = alice.start(&session, "call lookup\ncall payroll\ncall nothing").await;
    let waiting = alice.start(&alice.session().await, "call mail").await;
    stack.signal("audit", Signal::STOP);
    let age = "UPDATE journals SET ready_at = ready_at - interval '90 s'; UPDATE outbox SET created_at = now() - interval '70 s'";
    sqlx::raw_sql(age).execute(&mut stack.superuser().await).await.unwrap();

    let worker = stack.monitored("worker", &[&json_logs[..], &[("REMIT_WORKER_RUNS", "1")]].concat());
    acme.called("lookup", 1).await;
    let seen = worker.metrics().await;
    assert_eq!((seen["remit_queue_sessions"], seen["remit_sessions_active"]), (1.0, 1.0));
    assert!(seen["remit_queue_age_seconds"] >= 90.0 && seen["remit_audit_lag_seconds"] >= 70.0, "{seen:?}");
    assert!(seen["remit_audit_backlog_records"] > 5.0);
    assert_eq!(api.metrics().await[r#"remit_server_up{server="audit"}"#], 0.0);

    stack.signal("audit", Signal::CONT);
    lookup.open();
    let (run, waiting) = (alice.settled(&run).await, alice.settled(&waiting).await);
    acme.audit_settled().await;
    let seen = worker.metrics().await;
    let input_tokens = [&run, &waiting].map(|run| run["usage"]["input_tokens"].as_f64().unwrap()).iter().sum();
    for (series, value) in [
        (r#"remit_verdicts_total{decision="allow"}"#, 2.0),
        (r#"remit_verdicts_total{decision="ask"}"#, 1.0),
        (r#"remit_verdicts_total{decision="deny"}"#, 1.0),
        (r#"remit_step_duration_seconds_count{kind="model",outcome="ok"}"#, 5.0),
        (r#"remit_step_duration_seconds_count{kind="tool",outcome="ok"}"#, 2.0),
        (r#"remit_tool_results_total{outcome="unknown"}"#, 0.0),
        (r#"remit_tokens_total{type="input"}"#, input_tokens),
        (r#"remit_runs_total{status="completed"}"#, 1.0),
        ("remit_queue_age_seconds", 0.0),
    ] {
        assert_eq!(seen.get(series), Some(&value), "{series}");
    }

    alice.get("/callers-own-words").await.refused(404, "not_found");
    let seen = api.metrics().await;
    let created =
        r#"remit_http_request_duration_seconds_count{method="POST",route="/v1/sessions/{id}/runs",status="201"}"#;
    assert_eq!(seen[created], 2.0);
    assert_lacks(format!("{seen:?}{}", api.process.log()), "callers-own-words");

    let trace = acme.audited(&run, "run.end").await.remove(0)["trace"].take();
    for (service, message) in [(&api, "a request was answered"), (&worker, "a run has ended")] {
        let log = service.process.log();
        let mut lines = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        assert!(lines.any(|line| line["message"] == message && line["trace_id"] == trace), "{log}");
        assert_lacks(log, SALARY);
    }
}

#[tokio::test]
async fn the_manual_lists_the_metrics_that_the_services_have() {
    let (stack, mut served) = (Stack::private(0, &[]), std::collections::BTreeSet::new());
    for service in ["api", "worker", "audit"] {
        let monitored = stack.monitored(service, &[]);
        monitored.until("ready").await;
        drop(Client::new(&monitored.url, "").request(reqwest::Method::GET, "/v1/me").send().await);
        served.extend(monitored.metrics().await.into_keys().filter_map(|series| {
            let name = series.split('{').next()?;
            (!name.ends_with("_bucket") && !name.ends_with("_sum")).then(|| name.trim_end_matches("_count").to_owned())
        }));
    }
    let rows = include_str!("../../docs/telemetry.md").lines().filter(|line| line.starts_with("| `remit_"));
    assert_eq!(served, rows.filter_map(|row| Some(row.split('`').nth(1)?.to_owned())).collect());
}
