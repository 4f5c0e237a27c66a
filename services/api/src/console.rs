//! The web console's files. They are no part of the API: the console calls the public routes, as any client does.

use actix_web::{
    HttpMessage, HttpRequest, HttpResponse, guard,
    http::header::{self, AcceptEncoding, Encoding},
    web::{self, Data, ServiceConfig},
};
use remit_domain::TenantName;

use crate::{
    Api,
    http::{Problem, Result},
    identity::login_of,
};

/// The console's files, by path. Beside one there may be its `.gz`. There are none in a build that had no Node.
pub type ConsoleFiles = &'static [(&'static str, &'static [u8])];

/// Only the console's own files load, no text can become markup, and `connect-src` is completed for each tenant.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; base-uri 'none'; \
    form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'; connect-src 'self'";

const NOT_BUILT: &str = r#"<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Remit</title><h1>This build of Remit has no console</h1>
<p>The release archive and the image have it. To add it to a build from source, install Node 20.19 or later, and build again with:</p>
<pre>REMIT_CONSOLE=required cargo build --release</pre><p>The API works as it is. See <a href="/docs">its reference</a>.</p></html>"#;

pub(crate) fn configure(config: &mut ServiceConfig) {
    let read = || web::route().guard(guard::Any(guard::Get()).or(guard::Head()));
    config.route("/assets/{name}", read().to(asset));
    config.service(web::resource(["/", "/console/{tenant}", "/console/{tenant}/{rest:.*}"]).route(read().to(page)));
}

/// One page serves every path. It is under a tenant's name so that it can reach that tenant's issuer and no other,
/// and so that each issuer sends people back to an address of its own.
async fn page(api: Data<Api>, request: HttpRequest) -> Result<HttpResponse> {
    let login = match request.match_info().get("tenant").and_then(|name| name.parse::<TenantName>().ok()) {
        Some(tenant) => login_of(&api, &tenant).await?,
        None => None,
    };
    let origins: String = login.iter().flat_map(|login| &login.origins).map(|origin| format!(" {origin}")).collect();
    Ok(HttpResponse::Ok()
        .content_type("text/html; charset=utf-8")
        .insert_header((header::CONTENT_SECURITY_POLICY, format!("{POLICY}{origins}")))
        .insert_header((header::REFERRER_POLICY, "no-referrer"))
        .insert_header((header::CROSS_ORIGIN_OPENER_POLICY, "same-origin"))
        .body(find(&api, "index.html").unwrap_or(NOT_BUILT.as_bytes())))
}

/// Each but the list of licences has a hash of its content in its name.
async fn asset(api: Data<Api>, request: HttpRequest) -> Result<HttpResponse> {
    let path = request.path().trim_start_matches('/');
    let plain =
        find(&api, path).ok_or_else(|| Problem::not_found("The console has no such file. Load its page again."))?;
    let accepted = request.get_header::<AcceptEncoding>();
    let chosen = accepted.and_then(|accepted| accepted.negotiate([Encoding::gzip(), Encoding::identity()].iter()));
    let keep = if path == "assets/licenses.txt" { "no-cache" } else { "public, max-age=31536000, immutable" };
    let mut response = HttpResponse::Ok();
    response
        .content_type(mime_guess::from_path(path).first_or_octet_stream())
        .insert_header((header::CACHE_CONTROL, keep))
        .insert_header((header::VARY, "Accept-Encoding"));
    Ok(match find(&api, &format!("{path}.gz")).filter(|_| chosen == Some(Encoding::gzip())) {
        Some(packed) => response.insert_header(header::ContentEncoding::Gzip).body(packed),
        None => response.body(plain),
    })
}

fn find(api: &Api, path: &str) -> Option<&'static [u8]> {
    api.console.iter().find(|(name, _)| *name == path).map(|(_, bytes)| *bytes)
}
