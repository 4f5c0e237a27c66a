//! Remit through its public surface: the real binary, on real Postgres, NATS and Redis. Only the model and the tools
//! are scripted, and they are reached over HTTP.
//!
//! Most tests share one `remit dev`, each in a tenant of its own. Those that kill something start their own.
//! A name such as `a4_` refers to a known fault of agent services; `docs/testing.md` lists them.

#![expect(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod harness;

mod a2a;
mod app_tools;
mod approvals;
mod apps;
mod architecture;
mod audiences;
mod audit;
mod audit_queries;
mod auth;
mod bad_input;
mod budgets;
mod chaos;
mod cli;
mod conformance;
mod context;
mod crashes;
mod credentials;
mod definitions;
mod delegation;
mod dev;
mod doctor;
mod documents;
mod doors;
mod drafts;
mod egress;
mod erasure;
mod evals;
mod events;
mod files;
mod grants;
mod graph_examples;
mod graphs;
mod groups;
mod guests;
mod held_secrets;
mod history;
mod hooks;
mod http_tools;
mod identity;
mod large;
mod limits;
mod login;
mod long_calls;
mod manifests;
mod mcp;
mod memory;
mod metrics;
mod migrations;
mod model_calls;
mod model_streams;
mod odd_data;
mod outages;
mod output;
mod overload;
mod plan_engine;
mod policy;
mod progress;
mod prompts;
mod proofs;
mod providers;
mod questions;
mod roles;
mod runs;
mod sandbox;
mod schedules;
mod schema;
mod scim;
mod scopes;
mod sessions;
mod settings;
mod sinks;
mod skills;
mod stops;
mod subagents;
mod swapping;
mod tools;
mod travel;
mod two_worlds;
mod verification;
mod webhooks;
mod workspace;
