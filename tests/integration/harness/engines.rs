//! The keys that put an agent on each engine.

use serde_json::{Value, json};

/// `engine` is `acp` or `command`.
pub fn guest(engine: &str) -> Value {
    json!({"engine": engine, "guest": {"command": ["python3", "-c", include_str!("guest.py"), engine]}})
}

/// `graph` is YAML.
pub fn graph(graph: &str) -> Value {
    json!({"engine": "graph", "graph": remit_api::read_document(graph.as_bytes()).unwrap()})
}

pub fn react_as_a_graph() -> Value {
    let example = remit_api::read_document(include_bytes!("../../../examples/graphs/react.yaml")).unwrap();
    json!({"engine": "graph", "graph": example["agents"][0]["graph"]})
}

/// Whether a process of this machine has just these arguments.
pub fn is_running(arguments: &[&str]) -> bool {
    let lines =
        std::fs::read_dir("/proc").unwrap().filter_map(|entry| std::fs::read(entry.ok()?.path().join("cmdline")).ok());
    lines.into_iter().any(|line| line == format!("{}\0", arguments.join("\0")).as_bytes())
}
