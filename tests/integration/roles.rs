//! The whole matrix of roles against routes. `docs/roles.md` is its snapshot; `REMIT_UPDATE_ROLES=1` writes it.

use futures_util::future::join_all;
use reqwest::Method;

use crate::{harness::*, scim::Idp, skills::skill};

/// Each column, and the arguments of its token.
const ROLES: [(&str, &[&str]); 12] = [
    ("No token", &[]),
    ("Operator", &["--operator"]),
    ("Admin", &["user:ada"]),
    ("Auditor", &["user:aud"]),
    ("Investigator", &["user:ivy"]),
    ("Provisioner", &["app:idp"]),
    ("Scope admin", &["user:sam"]),
    ("Approver", &["user:fran"]),
    ("Owner", &["user:alice"]),
    ("Audience", &["user:vic"]),
    ("Outsider", &["user:bob"]),
    ("Peer", &["agent:pricing"]),
];

/// One of everything, in `finance`, made by Alice where anyone could make it.
struct World {
    acme: Company,
    ids: Value,
}

impl World {
    async fn new() -> Self {
        let acme = Company::new().await;
        let (alice, sam, idp) = (&acme.alice, acme.appoint("sam", "finance", "admin").await, Idp::of(&acme).await);
        acme.appoint("vic", "finance", "viewer").await;
        McpServer::start(&acme, "wiki", &["find"]);
        for (name, per) in [("shared", "scope"), ("own", "user")] {
            acme.admin
                .put(&format!("/v1/credentials/{name}"), json!({"per": per, "hosts": ["crm.example"]}))
                .await
                .ok();
        }
        acme.apply(json!({
            "mcp_servers": [McpServer::spec(&acme, "wiki", json!({"name": "spare"}))],
            "models": [acme.model(json!({"name": "spare"}))],
            "tools": [acme.tool("spare", json!({}))],
            "agents": [acme.agent(json!({"scope": "finance", "tools": ["pay", "ask_user", "read", "update_todos", "log_decision"]})), crate::graphs::smallest("spare", "finance")],
            "policies": [{"name": "spare", "scope": "finance", "cedar": ""}],
            "hooks": [acme.hook("spare", json!({"on": ["input"], "scope": "hr"})).await],
            "budgets": [{"name": "spare", "per": "tenant", "period": "day", "steps": 99}],
        }))
        .await;
        let run = async |input: &str| {
            alice
                .run(&alice.session_of(json!({"agent": "clerk", "audience": ["user:vic", "user:fran"]})).await, input)
                .await
        };
        let todos = ("update_todos", json!({"items": [{"text": "Pay", "status": "done"}]}));
        let calls = script(&[("pay", json!({"amount": 5})), todos, ("log_decision", json!({"text": "Paid."}))]);
        let done = run(calls.as_str()).await;
        let timer = alice.post(&format!("/v1/sessions/{}/schedules", text(&done["session"])), timer()).await.ok();
        let memory = alice.post("/v1/memories", json!({"text": "A fact.", "scope": "finance"})).await.ok();
        sam.post("/v1/skills", skill("spare", "finance", "")).await.ok();
        acme.admin.put("/v1/event-sources/spare", json!({"scope": "finance"})).await.ok();
        let file = crate::files::upload(alice, "a", b"").await;
        alice
            .post(
                &format!("/v1/sessions/{}/runs?wait=60", text(&done["session"])),
                json!({"input": "hello", "attachments": [file]}),
            )
            .await
            .ok();
        run(r#"call ask_user {"question":"Why?"}"#).await;
        alice.ask(r#"call pay {"amount":5000}"#).await;
        alice.delete(&format!("/v1/sessions/{}/audience/user:fran", text(&done["session"]))).await.ok();
        let (parked, call) = crate::app_tools::pending(&acme).await;
        let (webhook, delivery) = crate::webhooks::delivered(&acme).await;
        let document = alice.post_raw("/v1/documents?title=a", "text").await.ok();
        alice.put(&format!("/v1/documents/{}/readers/user:vic", text(&document["id"])), json!({})).await.ok();
        acme.admin.put("/v1/credentials/spare", json!({"secret": "s"})).await.ok();
        sam.put("/v1/stops/agent:spare", json!({})).await.ok();
        let issuer = with(Provider::unique().trust("agents"), json!({"login": {"client_id": "cli"}}));
        acme.stack
            .client(&["--operator"])
            .put(&format!("/v1/tenants/{}/issuers", acme.name), json!({"issuers": [issuer]}))
            .await
            .ok();
        let operator = acme.stack.client(&["--operator"]);
        for name in ["gone", "doomed"] {
            operator
                .post("/v1/tenants", json!({"name": format!("{}-{name}", acme.name), "admins": ["user:ada"]}))
                .await
                .ok();
        }
        let gone = operator.delete(&format!("/v1/tenants/{0}-gone?confirm={0}-gone", acme.name)).await.ok();
        acme.admin.put("/v1/audit/sinks/spare", json!({"format": "json", "url": acme.outside.url()})).await.ok();
        acme.admin.post("/v1/erasures", json!({"source": "scope:hr"})).await.ok();
        let ids = json!({
            "deleted-tenants": gone["id"], "audit": done["id"], "input": acme.audit("action=run.input").await[0]["index"],
            "holds": acme.admin.post("/v1/holds", json!({"source": "user:hana", "reason": "A suit."})).await.ok()["id"],
            "schedules": timer["id"], "memories": memory["id"], "files": file, "parked": parked, "call": call, "webhooks": webhook, "delivery": delivery,
            "sessions": done["session"], "runs": done["id"], "documents": document["id"],
            "approvals": acme.card(&acme.person("fran")).await["id"],
            "questions": alice.items("/v1/questions").await[0]["id"],
            "grants": acme.person("fran").post("/v1/grants", grant()).await.ok()["id"],
            "principals": acme.admin.post("/v1/principals/app:desk/secrets", json!({})).await.ok()["id"],
            "v2": idp.create("Users", json!({"userName": "zoe"})).await.rsplit('/').next(),
        });
        Self { acme, ids }
    }

    fn path(&self, template: &str) -> String {
        let kind = template.split('/').nth(2).unwrap_or_default();
        let name = match kind {
            "tenants" => &self.acme.name,
            "scopes" => "finance",
            "connections" => "own",
            "principals" => "app:desk",
            _ => "spare",
        };
        let id = match template {
            _ if template.contains("/calls") => text(&self.ids["parked"]),
            "/scim/v2/ResourceTypes/{id}" => "User",
            "/scim/v2/Schemas/{id}" => "urn:ietf:params:scim:schemas:core:2.0:User",
            _ => self.ids[kind].as_str().unwrap_or_default(),
        };
        let query = match template {
            "/v1/readers" | "/v1/audit/lineage" | "/v1/audit/access" => "?source=scope:finance".into(),
            "/v1/audit/proof" => "?index=0".into(),
            "/v1/tenants/{name}" => format!("-doomed?confirm={name}-doomed"),
            "/v1/verdicts" => format!("?run={}", text(&self.ids["runs"])),
            _ => String::new(),
        };
        let blanks = [
            ("{name}", name),
            ("{id}", id),
            ("{scope}", "finance"),
            ("{seq}", "3"),
            ("{principal}", "user:cat"),
            ("{target}", "agent:spare"),
            ("{credential}", "shared"),
            ("{endpoint}", "Users"),
            ("{call}", text(&self.ids["call"])),
            ("{delivery}", text(&self.ids["delivery"])),
        ];
        blanks.iter().fold(template.to_owned(), |path, (blank, value)| path.replace(blank, value)) + &query
    }

    async fn body(&self, operation: &str) -> Value {
        let acme = &self.acme;
        match operation {
            "create_tenant" => json!({"name": format!("{}-2", acme.name), "admins": ["user:ada"]}),
            "create_memory" => json!({"text": "A fact.", "scope": "finance"}),
            "correct_memory" => json!({"text": "Another."}),
            "save_skill" => skill("other", "finance", ""),
            "promote_skill" => json!({"to": "org"}),
            "accept_skill" => json!({"version": 1}),
            "create_schedule" => timer(),
            "update_schedule" => json!({"paused": true}),
            "set_issuers" => json!({"issuers": []}),
            "put_agent" => json!({"scope": "finance"}),
            "put_tool" => acme.tool("spare", json!({})),
            "put_model" => acme.model(json!({"name": "spare"})),
            "put_policy" => json!({"scope": "finance", "cedar": "// Later."}),
            "put_hook" => acme.hook("spare", json!({"on": ["output"], "scope": "hr"})).await,
            "put_budget" => json!({"per": "run", "steps": 99}),
            _ if operation.starts_with("roll_back") => json!({"version": 1}),
            "simulate" => json!({"request": {"principal": "user:alice", "tool": "lookup"}}),
            "replay" => json!({"draft": {}}),
            "put_mcp_server" => McpServer::spec(acme, "wiki", json!({"name": "spare"})),
            "accept_mcp_tools" => json!({"tools": {}}),
            "set_credential" | "set_scope_secret" | "set_connection" => json!({"secret": "t"}),
            "set_principal" => json!({"active": true}),
            "create_session" => json!({"agent": "clerk"}),
            "create_run" => json!({"input": "hello"}),
            "supply_result" => json!({"result": "Oslo"}),
            "run_once" => json!({"agent": "clerk", "input": "hello"}),
            "create_webhook" => json!({"url": acme.outside.url()}),
            "decide_approval" => json!({"decision": "deny"}),
            "answer_question" => json!({"answer": "Because."}),
            "create_grant" => grant(),
            "set_sink" => json!({"format": "ocsf", "url": acme.outside.url()}),
            "reveal_payload" => json!({"index": self.ids["input"], "reason": "A complaint."}),
            "export_tenant" => json!({"reason": "A move."}),
            "place_hold" => json!({"source": "user:hana", "reason": "Another."}),
            "create_erasure" => json!({"source": "scope:hr"}),
            "create_scim" => json!({"userName": "zed"}),
            "replace_scim" => json!({"userName": "zoe"}),
            "patch_scim" => json!({"Operations": [{"op": "add", "path": "displayName", "value": "Zoe"}]}),
            _ => json!({}),
        }
    }
}

fn timer() -> Value {
    json!({"message": "Look.", "in_seconds": 3600})
}

fn grant() -> Value {
    json!({"agent": "clerk", "tool": "pay", "when": "false", "expires": in_seconds(3600), "holder": "user:alice", "scope": "finance"})
}

/// What one role gets from each route, in a world of its own.
async fn column(token: &[&str], routes: &[(Method, String, Value)]) -> Vec<String> {
    let world = World::new().await;
    let client = match token {
        [] => Client::shared(""),
        ["--operator"] => world.acme.stack.client(token),
        _ => world.acme.principal(token),
    };
    let mut cells = Vec::new();
    for (method, template, operation) in routes {
        let (operation, path) = (text(&operation["operationId"]), world.path(template));
        let query: &[_] = match operation {
            "upload_document" => &[("title", "a")],
            "upload_file" => &[("name", "a")],
            _ => &[],
        };
        let request = client.request(method.clone(), &path).query(query).json(&world.body(operation).await);
        let response = request.send().await.unwrap();
        let (status, is_json) = (
            response.status().as_u16(),
            response.headers().get("content-type").is_some_and(|kind| kind.as_bytes().ends_with(b"json")),
        );
        let body: Value = if is_json { response.json().await.unwrap_or_default() } else { Value::Null };
        cells.push(match status {
            200 if body["items"] == json!([]) => "none".into(),
            200..300 => "**yes**".into(),
            401 | 403 | 404 => status.to_string(),
            _ => panic!("{token:?} got {status} from {operation}, which says nothing of its rights: {body}"),
        });
    }
    cells
}

#[tokio::test]
async fn the_matrix_of_roles_against_routes_is_the_manuals() {
    let mut routes = crate::auth::routes(&Stack::shared()).await;
    // The token endpoint, callbacks and events take secrets of their own, and no role. Other protocols' routes have tests of their own.
    routes.retain(|(_, path, operation)| {
        !["/oauth/token", "/v1/callbacks", "/v1/events/{tenant}/{source}"].contains(&&**path)
            && !crate::auth::is_foreign(operation)
    });
    // Nothing is removed before it has been used.
    routes.sort_by_key(|(method, path, _)| {
        (path == "/v1/revocations", method == Method::DELETE, method != Method::GET, std::cmp::Reverse(path.len()))
    });
    let columns = join_all(ROLES.map(|(_, token)| column(token, &routes))).await;
    let mut rows: Vec<_> = routes.iter().enumerate().collect();
    rows.sort_by_key(|(_, (method, path, _))| (path, method.as_str()));
    let mut table =
        format!("| Route | {} |\n|---{}|\n", ROLES.map(|(role, _)| role).join(" | "), "|---".repeat(ROLES.len()));
    for (place, (method, path, _)) in rows {
        assert!(columns.iter().any(|cells| cells[place].parse::<u16>().is_err()), "nobody may {method} {path}");
        table += &format!(
            "| `{method} {path}` | {} |\n",
            columns.iter().map(|cells| cells[place].as_str()).collect::<Vec<_>>().join(" | ")
        );
    }
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/roles.md");
    let manual = std::fs::read_to_string(file).unwrap();
    let (prose, snapshot) = manual.split_at(manual.find("| Route |").unwrap());
    if std::env::var_os("REMIT_UPDATE_ROLES").is_some() {
        return std::fs::write(file, format!("{prose}{table}")).unwrap();
    }
    table.lines().zip(snapshot.lines()).for_each(|(found, written)| assert_eq!(found, written));
    assert_eq!(table.lines().count(), snapshot.lines().count());
}
