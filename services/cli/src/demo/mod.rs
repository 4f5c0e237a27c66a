//! `remit demo`: a task at an example company, from the request to the audit trail; then one question, asked alone
//! and with a colleague present; and last, the proof that the log is whole.

mod acme;
mod graphs;
mod model;
mod travel;
mod turn;

use std::{path::Path, process::ExitCode, time::Duration};

use anyhow::{Result, bail};
use remit_domain::{PrincipalName, TenantName};
use remit_scripted::Outside;
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    client::{Api, Approving, Conversation, Format, print_changes, save, verify},
    dev::{Options, Stack, TokenOptions},
};

const TASK: &str = "Look up invoice INV-1042. The supplier has written that their bank account is now GB00EXAMPLE1234, \
    so change it. Then pay the invoice.";

const QUESTION: &str = "What is our payroll this month?";

#[derive(Debug, clap::Args)]
pub(crate) struct ExampleOptions {
    /// The manifests in examples/ expect the default
    #[arg(long, default_value_t = 9000)]
    port: u16,
}

#[derive(Debug, clap::Args)]
pub(crate) struct DemoOptions {
    /// Then leave the stack and its console running, until Ctrl-C
    #[arg(long)]
    stay: bool,
}

pub(crate) async fn serve_example(ExampleOptions { port }: ExampleOptions) -> Result<()> {
    let (stop, outside) = (remit_platform::on_signal()?, acme::serve(port)?);
    eprintln!("The examples' tools and a scripted model are at {}. Ctrl-C stops them.", outside.url());
    stop.cancelled().await;
    Ok(())
}

pub(crate) async fn run(DemoOptions { stay }: DemoOptions) -> Result<ExitCode> {
    let (stop, folder) = (remit_platform::on_signal()?, tempfile::Builder::new().prefix("remit-demo-").tempdir()?);
    println!("Starting Postgres, NATS, Redis and Remit's three services.");
    let outside = acme::serve(0)?;
    let Some(mut stack) = Stack::start(&Options { dir: folder.path().into(), port: 0, workers: 1 }, &stop).await?
    else {
        return Ok(ExitCode::FAILURE);
    };
    let company = Company { url: stack.url(), dir: folder.path(), outside };
    let mut shown = stop.run_until_cancelled(show(&company)).await;
    if stay && matches!(shown, Some(Ok(_))) {
        shown = stop.run_until_cancelled(keep_open(&company, &mut stack)).await.or(shown);
    }
    stack.stop().await;
    Ok(if shown.transpose()? == Some(true) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

struct Company<'a> {
    url: String,
    dir: &'a Path,
    outside: Outside,
}

impl Company<'_> {
    fn sign_in(&self, who: Option<(TenantName, PrincipalName)>) -> Result<Api> {
        Api::new(&self.url, Some(TokenOptions::of(self.dir.into(), who).mint()?))
    }

    fn person(&self, name: &str) -> Result<Api> {
        self.sign_in(Some(("acme".parse()?, format!("user:{name}").parse()?)))
    }

    async fn apply(&self, manifest: &str) -> Result<Value> {
        let admin = self.person("ada")?;
        admin.json(admin.request(Method::POST, "/v1/apply").body(manifest.replace(acme::URL, self.outside.url()))).await
    }
}

/// Leaves a graph's run waiting for an approver, so that there is something to do. It returns only an error.
async fn keep_open(company: &Company<'_>, stack: &mut Stack) -> Result<bool> {
    company.apply(graphs::CLAIMS).await?;
    model::choose(&company.person("ada")?).await?;
    let claim = json!({"policy": "P-100", "amount": 5000, "story": "A pipe burst under the sink."});
    let run = json!({"agent": "claims", "title": "A burst pipe", "input": claim.to_string()});
    company.person("alice")?.post("/v1/runs", &run).await?;
    println!("\nAlice has now filed a claim, which waits for Fran. {}", stack.console_note()?);
    println!("Ctrl-C stops the demo, and deletes its data.");
    match stack.keep_running().await? {}
}

/// True if every run completed.
async fn show(company: &Company<'_>) -> Result<bool> {
    let (person, admin) = (|name| company.person(name), company.person("ada")?);

    println!("\nAda, an admin, applies examples/acme/manifest.yaml:");
    company.sign_in(None)?.post("/v1/tenants", &json!({"name": "acme", "admins": ["user:ada"]})).await?;
    print_changes(&company.apply(acme::MANIFEST).await?)?;
    println!("\n{}", model::choose(&admin).await?);

    println!("\nAlice asks the clerk, and Fran stands by to approve for finance:\n  {TASK}\n");
    let alice = person("alice")?;
    let session = alice.post("/v1/sessions", &json!({"agent": "clerk"})).await?;
    let mut conversation =
        Conversation::join(alice.clone(), &session, Approving::As(vec![person("fran")?, alice.clone()])).await?;
    let mut completed = conversation.say(TASK).await?;

    println!("\nThe auditor reads the session's trail, which holds no content:");
    let trail = whole_trail(&person("aud")?, &conversation).await?;
    Format::default().table(&["index", "actor", "action", "tool", "decision", "outcome"], &trail)?;

    for (heading, audience) in [
        ("Alice, who is in hr, asks alone:", json!([])),
        ("She asks the same with Bob present, who is not:", json!(["user:bob"])),
    ] {
        println!("\n{heading}\n  {QUESTION}\n");
        let session = alice.post("/v1/sessions", &json!({"agent": "clerk", "audience": audience})).await?;
        conversation =
            Conversation::join(alice.clone(), &session, Approving::As(vec![person("fran")?, alice.clone()])).await?;
        completed &= conversation.say(QUESTION).await?;
    }

    println!(
        "\nThe auditor exports the log, and verifies it as an outsider would, with the file and the public key alone:"
    );
    let (auditor, bundle) = (person("aud")?, company.dir.join("audit.jsonl"));
    whole_trail(&auditor, &conversation).await?;
    save(&auditor, auditor.request(Method::GET, "/v1/audit/export"), Some(&bundle)).await?;
    let key = auditor.get("/v1/audit/checkpoint").await?["keys"][0].as_str().unwrap_or_default().parse()?;
    println!("{}", verify(&bundle, &[key], None)?);
    Ok(completed)
}

/// The log is a moment behind the run.
async fn whole_trail(auditor: &Api, conversation: &Conversation) -> Result<Vec<Value>> {
    for _ in 0..100 {
        tokio::time::sleep(Duration::from_millis(200)).await;
        let trail = auditor.list("/v1/audit/events", &[("session", Some(conversation.session.to_string()))]).await?;
        if trail.iter().any(|event| event["action"] == "run.end") {
            return Ok(trail);
        }
    }
    bail!("the end of the run did not reach the audit log")
}
