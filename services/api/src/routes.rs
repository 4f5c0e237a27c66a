//! The route table. The router and the OpenAPI document are both made from it, so neither can have a route that the
//! other lacks. A route needs a token unless it is listed as public.

use std::collections::BTreeMap;

use actix_web::{
    HttpRequest, HttpResponse, Route,
    body::BoxBody,
    dev::{ServiceRequest, ServiceResponse},
    http::{Method, StatusCode, header},
    middleware::{Next, from_fn},
    web::{self, ServiceConfig},
};
use utoipa::{
    OpenApi, PartialSchema, Path,
    openapi::{
        self, Content, HttpMethod, Ref, RefOr, ResponseBuilder, Schema,
        path::{Operation, ParameterBuilder, ParameterIn},
        schema::{AnyOf, OneOf},
        security::{HttpAuthScheme, HttpBuilder, SecurityRequirement, SecurityScheme},
    },
};

use crate::{
    a2a, approvals, audit, auth, callbacks, calls, credentials, definitions, documents, doors, entries, events, files,
    grants, health, http::Problem, identity, lifecycle, manifest, mcp_servers, memories, policy, questions, reference,
    replay, runs, schedules, scim, scopes, sessions, skills, stops, usage, webhooks,
};

macro_rules! routes {
    (public: $($open:ident::$open_handler:ident),+; with_a_token: $($module:ident::$handler:ident),+;) => {
        #[derive(OpenApi)]
        #[openapi(
            info(title = "Remit", description = "Governed, durable agent runs for organizations."),
            paths($($open::$open_handler,)+ $($module::$handler),+),
            components(schemas(Problem, scim::ScimError, remit_domain::Action, remit_domain::ApprovalStatus, remit_domain::DocumentFormat,
                doors::ForeignError, remit_domain::AuditField, audit::ExportFormat, remit_domain::Grouping, remit_domain::QuestionStatus)),
        )]
        struct Described;

        pastey::paste! {
            fn table() -> Vec<Row> {
                vec![
                    $(row::<$open::[<__path_ $open_handler>]>(true, |route| route.to($open::$open_handler)),)+
                    $(row::<$module::[<__path_ $handler>]>(false, |route| route.to($module::$handler)),)+
                ]
            }
        }
    };
}

routes! {
    public:
        health::healthz,
        health::readyz,
        health::openapi_document,
        reference::get_reference,
        a2a::get_agent_card,
        manifest::get_manifest_schema,
        identity::get_login,
        identity::get_tenant_keys,
        callbacks::call_back,
        events::receive_event,
        identity::issue_token;
    with_a_token:
        identity::create_tenant,
        identity::get_issuers,
        identity::set_issuers,
        manifest::apply,
        manifest::get_manifest,
        definitions::list_agents, definitions::get_agent, definitions::put_agent, definitions::delete_agent,
        definitions::list_agent_versions, definitions::diff_agent, definitions::roll_back_agent, definitions::draw_agent,
        definitions::list_tools, definitions::get_tool, definitions::put_tool, definitions::delete_tool,
        definitions::list_tool_versions, definitions::diff_tool, definitions::roll_back_tool,
        definitions::list_models, definitions::get_model, definitions::put_model, definitions::delete_model,
        definitions::list_model_versions, definitions::diff_model, definitions::roll_back_model,
        definitions::list_policies, definitions::get_policy, definitions::put_policy, definitions::delete_policy,
        definitions::list_policy_versions, definitions::diff_policy, definitions::roll_back_policy,
        definitions::list_hooks, definitions::get_hook, definitions::put_hook, definitions::delete_hook,
        definitions::list_hook_versions, definitions::diff_hook, definitions::roll_back_hook,
        definitions::list_budgets, definitions::get_budget, definitions::put_budget, definitions::delete_budget,
        definitions::list_budget_versions, definitions::diff_budget, definitions::roll_back_budget,
        definitions::list_mcp_servers, definitions::get_mcp_server, definitions::put_mcp_server, definitions::delete_mcp_server,
        definitions::list_mcp_server_versions, definitions::diff_mcp_server, definitions::roll_back_mcp_server,
        mcp_servers::list_mcp_tools,
        mcp_servers::refresh_mcp_tools,
        mcp_servers::accept_mcp_tools,
        policy::simulate,
        policy::replay,
        policy::list_verdicts,
        stops::list_stops,
        stops::set_stop,
        stops::lift_stop,
        usage::get_usage,
        usage::get_budget_usage,
        credentials::set_credential,
        credentials::list_credentials,
        credentials::delete_credential,
        credentials::set_scope_secret,
        credentials::delete_scope_secret,
        credentials::list_connections,
        credentials::set_connection,
        credentials::delete_connection,
        identity::revoke_tokens,
        identity::set_principal,
        identity::create_secret,
        identity::list_secrets,
        identity::delete_secret,
        scopes::get_me,
        scopes::list_scopes,
        scopes::set_scope,
        scopes::list_members,
        scopes::set_member,
        scopes::remove_member,
        scopes::list_readers,
        sessions::create_session,
        sessions::list_sessions,
        sessions::get_session,
        sessions::update_session,
        sessions::fork_session,
        sessions::preview_audience,
        sessions::add_to_audience,
        sessions::remove_from_audience,
        sessions::list_held_back,
        sessions::ask_aside,
        runs::create_run,
        runs::run_once,
        runs::get_run,
        runs::cancel_run,
        replay::replay_run,
        calls::list_calls,
        calls::supply_result,
        entries::list_entries,
        entries::follow_session,
        entries::get_prompt,
        entries::list_todos,
        entries::list_decisions,
        memories::list_memories,
        memories::create_memory,
        memories::get_memory,
        memories::list_memory_versions,
        memories::correct_memory,
        memories::delete_memory,
        skills::list_skills,
        skills::save_skill,
        skills::get_skill,
        skills::list_skill_versions,
        skills::promote_skill,
        skills::accept_skill,
        skills::delete_skill,
        schedules::create_schedule,
        schedules::list_schedules,
        schedules::list_all_schedules,
        schedules::update_schedule,
        schedules::delete_schedule,
        events::set_event_source,
        events::list_event_sources,
        events::delete_event_source,
        documents::upload_document,
        documents::list_documents,
        documents::get_document,
        documents::replace_document,
        documents::delete_document,
        documents::share_document,
        documents::unshare_document,
        files::upload_file,
        files::get_file,
        files::list_files,
        approvals::list_approvals,
        approvals::decide_approval,
        grants::create_grant,
        grants::list_grants,
        grants::revoke_grant,
        questions::list_questions,
        questions::answer_question,
        audit::list_audit_events,
        audit::count_audit_events,
        audit::follow_audit_log,
        audit::export_audit_log,
        audit::get_checkpoint,
        audit::get_proof,
        audit::get_lineage,
        audit::list_past_readers,
        audit::get_timeline,
        audit::reveal_payload,
        audit::check_audit_log,
        audit::list_sinks,
        audit::set_sink,
        audit::delete_sink,
        audit::export_deleted_log,
        lifecycle::create_erasure,
        lifecycle::list_erasures,
        lifecycle::place_hold,
        lifecycle::list_holds,
        lifecycle::release_hold,
        lifecycle::export_tenant,
        lifecycle::delete_tenant,
        webhooks::create_webhook,
        webhooks::list_webhooks,
        webhooks::delete_webhook,
        webhooks::list_deliveries,
        webhooks::redeliver,
        doors::list_chat_models,
        doors::get_chat_model,
        doors::complete_chat,
        doors::serve_mcp,
        a2a::serve_rpc,
        a2a::send_message,
        a2a::stream_message,
        a2a::list_tasks,
        a2a::get_task,
        a2a::cancel_task,
        a2a::subscribe_to_task,
        a2a::post_subscribe_to_task,
        a2a::create_push_config,
        a2a::list_push_configs,
        a2a::get_push_config,
        a2a::delete_push_config,
        a2a::get_extended_card,
        scim::get_scim_config,
        scim::list_scim_types,
        scim::get_scim_type,
        scim::list_scim_schemas,
        scim::get_scim_schema,
        scim::list_scim,
        scim::search_scim,
        scim::search_all_scim,
        scim::get_scim,
        scim::create_scim,
        scim::replace_scim,
        scim::patch_scim,
        scim::delete_scim;
}

struct Row {
    path: String,
    method: Method,
    public: bool,
    handle: fn(Route) -> Route,
}

fn row<P: Path>(public: bool, handle: fn(Route) -> Route) -> Row {
    let method = match P::methods().first() {
        Some(HttpMethod::Post) => Method::POST,
        Some(HttpMethod::Put) => Method::PUT,
        Some(HttpMethod::Patch) => Method::PATCH,
        Some(HttpMethod::Delete) => Method::DELETE,
        _ => Method::GET,
    };
    Row { path: P::path(), method, public, handle }
}

pub(crate) fn configure(config: &mut ServiceConfig) {
    let mut by_path = BTreeMap::<String, Vec<Row>>::new();
    table().into_iter().for_each(|row| by_path.entry(row.path.clone()).or_default().push(row));
    // `/tasks/{id}` would also match `/tasks/{id}:cancel`, so that goes first.
    let mut by_path = Vec::from_iter(by_path);
    by_path.sort_by_key(|(path, _)| !path.contains("}:"));
    for (path, rows) in by_path {
        // JSON-RPC clients add a slash to an agent's address.
        let paths: Vec<String> = (path == a2a::RPC).then(|| format!("{path}/")).into_iter().chain([path]).collect();
        let allowed = rows.iter().map(|row| row.method.as_str()).collect::<Vec<_>>().join(", ");
        let resource =
            web::resource(paths).default_service(web::to(move || std::future::ready(wrong_method(&allowed))));
        config.service(rows.into_iter().fold(resource, |resource, row| {
            let route = (row.handle)(web::method(row.method));
            resource.route(if row.public { route } else { route.wrap(from_fn(auth::authenticate)) })
        }));
    }
    config.default_service(web::to(async |request: HttpRequest| {
        let detail = format!("There is no route {}. `/openapi.json` lists the routes.", request.path());
        HttpResponse::from_error(Problem::not_found(detail))
    }));
}

/// Whatever refuses a request, its client gets that in the form of its own protocol.
pub(crate) async fn reword_problems(
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> actix_web::Result<ServiceResponse> {
    let response = next.call(request).await?;
    let problem = response.response().error().and_then(|error| error.as_error::<Problem>());
    let reworded = problem.and_then(|problem| match Protocol::of(response.request().path()) {
        Protocol::Rest => None,
        Protocol::Scim => Some(scim::refusal(problem)),
        Protocol::A2a => Some(a2a::refusal(problem, response.request())),
        Protocol::Chat => Some(doors::chat_refusal(problem)),
        Protocol::Mcp => Some(doors::mcp_refusal(problem, response.request())),
    });
    Ok(match reworded {
        Some(refusal) => response.into_response(refusal),
        None => response,
    })
}

#[derive(PartialEq)]
enum Protocol {
    Rest,
    Scim,
    A2a,
    Chat,
    Mcp,
}

impl Protocol {
    fn of(path: &str) -> Self {
        match path {
            "/mcp" => Self::Mcp,
            _ if path.starts_with(scim::PREFIX) => Self::Scim,
            _ if path.starts_with("/a2a/") => Self::A2a,
            _ if path.starts_with("/v1/chat/") || path.starts_with("/v1/models") => Self::Chat,
            _ => Self::Rest,
        }
    }
}

fn wrong_method(allowed: &str) -> HttpResponse {
    let problem =
        Problem::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", format!("This route takes {allowed}."));
    HttpResponse::from_error(problem.with_header(header::ALLOW, allowed))
}

/// The handlers describe themselves. What all routes have in common is added here.
pub fn openapi() -> openapi::OpenApi {
    let mut document = Described::openapi();
    let bearer = HttpBuilder::new().scheme(HttpAuthScheme::Bearer).build();
    document.components.get_or_insert_default().add_security_scheme("token", SecurityScheme::Http(bearer));
    // An entry's `kind` says which content it has. The content alone can fit more than one.
    if let Some(RefOr::T(content)) = document.components.get_or_insert_default().schemas.get_mut("EntryContent")
        && let Schema::OneOf(OneOf { items, description, .. }) = content.clone()
    {
        *content = Schema::AnyOf(AnyOf { items, description, ..AnyOf::default() });
    }
    for row in table() {
        let Some(item) = document.paths.paths.get_mut(&row.path) else { continue };
        let operation = match row.method {
            Method::POST => &mut item.post,
            Method::PUT => &mut item.put,
            Method::PATCH => &mut item.patch,
            Method::DELETE => &mut item.delete,
            _ => &mut item.get,
        };
        operation.iter_mut().for_each(|operation| complete(operation, &row));
    }
    document
}

fn complete(operation: &mut Operation, row: &Row) {
    operation.security = Some((!row.public).then(|| SecurityRequirement::new("token", [""; 0])).into_iter().collect());
    if row.path == "/oauth/token" {
        return;
    }
    let protocol = Protocol::of(&row.path);
    let (schema, media_type, description) = match protocol {
        Protocol::Rest => ("Problem", "application/problem+json", "A problem, as in RFC 9457."),
        Protocol::Scim => ("ScimError", scim::MEDIA_TYPE, "An error, as in RFC 7644."),
        Protocol::A2a | Protocol::Chat | Protocol::Mcp => {
            ("ForeignError", "application/json", "An error, in the protocol's own form.")
        }
    };
    let content = Content::new(Some(Ref::from_schema_name(schema)));
    let refusal = ResponseBuilder::new().description(description).content(media_type, content);
    operation.responses.responses.insert("default".into(), refusal.into());
    if row.method == Method::POST && protocol != Protocol::A2a {
        let key = ParameterBuilder::new()
            .name("Idempotency-Key")
            .parameter_in(ParameterIn::Header)
            .schema(Some(String::schema()));
        let key = key.description(Some("The same key and request return the same resource, and do nothing again."));
        operation.parameters.get_or_insert_default().push(key.build().into());
    }
}
