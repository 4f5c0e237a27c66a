//! The shape of the workspace, and the documents that must agree with the code.

use std::{
    collections::{BTreeMap, BTreeSet},
    process::Command,
};

use crate::harness::*;

/// Each package, with the packages that it links.
fn dependencies() -> BTreeMap<String, BTreeSet<String>> {
    let version = String::from_utf8(Command::new(env!("CARGO")).arg("-vV").output().unwrap().stdout).unwrap();
    let host = version.lines().find_map(|line| line.strip_prefix("host: ")).unwrap();
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--format-version=1", "--locked", "--filter-platform", host])
        .output()
        .unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let names: BTreeMap<&str, &str> = metadata["packages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|package| (text(&package["id"]), text(&package["name"])))
        .collect();
    let mut graph = BTreeMap::<String, BTreeSet<String>>::new();
    for node in metadata["resolve"]["nodes"].as_array().unwrap() {
        let linked = node["deps"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|edge| edge["dep_kinds"].as_array().unwrap().iter().any(|kind| kind["kind"].is_null()));
        graph
            .entry(names[text(&node["id"])].into())
            .or_default()
            .extend(linked.map(|edge| names[text(&edge["pkg"])].to_owned()));
    }
    graph
}

fn reach(graph: &BTreeMap<String, BTreeSet<String>>, from: &str) -> BTreeSet<String> {
    let (mut seen, mut next) = (BTreeSet::new(), vec![from]);
    while let Some(package) = next.pop() {
        next.extend(graph[package].iter().filter(|name| seen.insert((*name).clone())).map(String::as_str));
    }
    seen
}

#[test]
fn the_crates_keep_their_boundaries() {
    let graph = dependencies();
    let io = ["tokio", "sqlx", "reqwest", "async-nats", "redis"].map(String::from);
    assert!(io.iter().all(|name| reach(&graph, "remit-worker").contains(name)), "the graph was not read");
    for pure in [
        "remit-domain",
        "remit-engines",
        "remit-policy",
        "remit-kernel",
        "remit-wire",
        "remit-tlog",
        "remit-report",
        "remit-a2a",
        "remit-shell",
        "remit-openapi",
    ] {
        assert!(io.iter().all(|name| !reach(&graph, pure).contains(name)), "{pure} can do I/O");
    }
    assert_eq!(
        graph["remit-engines"],
        BTreeSet::from(["cel", "regex", "remit-domain", "serde", "serde_json"].map(String::from))
    );

    let users = |of: &str| -> Vec<&str> {
        graph.iter().filter(|(_, linked)| linked.contains(of)).map(|(name, _)| name.as_str()).collect()
    };
    assert_eq!(users("remit-adapters"), ["remit-worker"]);
    assert_eq!([users("remit-sandbox"), users("remit-mcp")], [["remit-adapters"]; 2]);
    for service in ["remit-api", "remit-worker", "remit-audit", "remit-scripted"] {
        assert_eq!(users(service), ["remit"]);
    }
    assert!(!reach(&graph, "remit-audit").contains("remit-store"));
}

#[test]
fn the_table_of_limits_is_the_codes() {
    let constant = |line: &str| {
        let (name, value) = line.strip_prefix("pub const ")?.trim_end_matches(';').split_once(" = ")?;
        let factors = value
            .split(" * ")
            .map(|factor| if factor == "KIB" { 1024 } else { factor.replace('_', "").parse::<u64>().unwrap() });
        Some((name.split(':').next()?.to_owned(), factors.product::<u64>()))
    };
    let row = |line: &str| {
        let (name, rest) = line.strip_prefix("| `")?.split_once("` | ")?;
        Some((name.to_owned(), rest.split(" |").next()?.replace(',', "").parse::<u64>().ok()?))
            .filter(|_| !name.starts_with("REMIT_"))
    };
    let code: BTreeMap<_, _> = include_str!("../../libs/domain/src/limits.rs").lines().filter_map(constant).collect();
    assert!(code.len() > 20);
    assert_eq!(include_str!("../../docs/limits.md").lines().filter_map(row).collect::<BTreeMap<_, _>>(), code);
}

#[tokio::test]
async fn the_openapi_document_is_whole_and_the_manual_lists_its_routes() {
    let stack = Stack::shared();
    let document = Client::new(&stack.url(), "").get("/openapi.json").await.ok();
    for reference in document.to_string().split("\"$ref\":\"#").skip(1) {
        let pointer = reference.split('"').next().unwrap();
        assert!(document.pointer(pointer).is_some(), "{pointer} is not defined");
    }
    let manual = concat!(
        include_str!("../../docs/api.md"),
        include_str!("../../docs/provisioning.md"),
        include_str!("../../docs/a2a.md")
    );
    let kinds = ["agents", "tools", "mcp-servers", "model-definitions", "policies", "hooks", "budgets"];
    for (method, path, _) in crate::auth::routes(&stack).await {
        let path = kinds.iter().fold(path, |path, kind| path.replace(&format!("/v1/{kind}"), "/v1/KIND"));
        let own = [
            ("agents", "picture"),
            ("budgets", "usage"),
            ("mcp-servers", "tools"),
            ("mcp-servers", "refresh"),
            ("mcp-servers", "accept"),
        ];
        let path = own.iter().fold(path, |path, (kind, end)| {
            path.replace(&format!("KIND/{{name}}/{end}"), &format!("{kind}/{{name}}/{end}"))
        });
        assert_has(manual, &format!("`{method} {path}`"));
    }
}
