//! Where NATS is, and whether a service can use it.

use std::time::Duration;

use async_nats::{
    Client, ConnectErrorKind, ConnectOptions, Event, ServerError,
    jetstream::{self, context::GetStreamErrorKind},
};
use percent_encoding::percent_decode_str;
use remit_platform::{
    Checkup, Nats, Service, Unfit, in_time,
    secret::{read_certificates, read_file},
};
use secrecy::ExposeSecret;
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::audit_stream::STREAM;

const URL: &str = "REMIT_NATS_URL";
const NO_JETSTREAM: &str = "NATS has no JetStream. Start it with --jetstream";
/// An audit batch, and a page of the log, are sized for NATS's default.
const PAYLOAD_BYTES: usize = 1 << 20;

/// The servers' URLs, without the credentials, which any one of them may hold.
fn servers(nats: &Nats) -> Result<(Vec<String>, ConnectOptions), Unfit> {
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (mut urls, mut options) = (Vec::new(), ConnectOptions::new());
    for url in nats.url.read()?.expose_secret().split(',') {
        let url = url.trim().parse::<Url>().ok().filter(|url| matches!(url.scheme(), "nats" | "tls") && url.has_host());
        let mut url = url.ok_or_else(|| {
            Unfit::wrong(
                URL,
                "it is not a URL such as nats://user:password@host:4222, with its password percent-encoded",
            )
        })?;
        options = match (url.username(), url.password()) {
            ("", _) => options,
            (token, None) => options.token(decoded(token)),
            (user, Some(password)) => options.user_and_password(decoded(user), decoded(password)),
        };
        let _ = (url.set_username(""), url.set_password(None));
        urls.push(url.into());
    }
    Ok((urls, options))
}

pub(crate) async fn open(
    nats: &Nats,
    service: Service,
    adjust: impl FnOnce(ConnectOptions) -> ConnectOptions,
) -> Result<Client, Unfit> {
    let (urls, mut options) = servers(nats)?;
    if let Some(file) = &nats.nats_ca_file {
        read_certificates("REMIT_NATS_CA_FILE", file)?;
        options = options.add_root_certificates(file.clone()).require_tls(true);
    }
    if let (Some(certificate), Some(key)) = (&nats.nats_cert_file, &nats.nats_key_file) {
        read_certificates("REMIT_NATS_CERT_FILE", certificate)?;
        read_file("REMIT_NATS_KEY_FILE", key)?;
        options = options.add_client_certificate(certificate.clone(), key.clone()).require_tls(true);
    }
    if let Some(file) = &nats.nats_creds_file {
        let creds = read_file("REMIT_NATS_CREDS_FILE", file)? + "\n";
        options = options.credentials(&creds).map_err(|error| Unfit::wrong("REMIT_NATS_CREDS_FILE", error))?;
    }
    // Each service has inboxes of its own, so that permissions can keep it out of the others' answers.
    let options =
        options.name(format!("remit-{}", service.name())).custom_inbox_prefix(format!("_INBOX_{}", service.name()));
    adjust(options).connect(urls).await.map_err(|error| match error.kind() {
        ConnectErrorKind::Tls => Unfit::wrong("REMIT_NATS_URL or REMIT_NATS_CA_FILE", format!("TLS failed: {error}")),
        _ if error.to_string().contains("ertificate") => {
            Unfit::wrong("REMIT_NATS_CA_FILE or REMIT_NATS_CERT_FILE", format!("TLS failed: {error}"))
        }
        ConnectErrorKind::Authentication
        | ConnectErrorKind::AuthorizationViolation
        | ConnectErrorKind::Configuration
        | ConnectErrorKind::ServerParse => Unfit::wrong(URL, error),
        _ => Unfit::away("NATS", error),
    })
}

pub async fn check(nats: &Nats, service: Service) -> Result<(), Unfit> {
    let client = in_time("NATS", open(nats, service, |options| options)).await?;
    // In a cluster, other servers may have it.
    let server = client.server_info();
    (server.jetstream || server.cluster.is_some()).then_some(()).ok_or_else(|| Unfit::wrong(URL, NO_JETSTREAM))
}

/// `remit doctor`'s questions to NATS. False if it does not take the login.
pub async fn examine(nats: &Nats, service: Service, checkup: &mut Checkup) -> bool {
    let refused = CancellationToken::new();
    let tell = refused.clone();
    let listen = |options: ConnectOptions| {
        options.event_callback(move |event| {
            if matches!(event, Event::ServerError(ServerError::Other(cause)) if cause.to_lowercase().contains("permissions")) {
                tell.cancel();
            }
            std::future::ready(())
        })
    };
    let Some(client) = checkup.pass("NATS takes the login", in_time("NATS", open(nats, service, listen)).await) else {
        return false;
    };
    let server = client.server_info();
    let has_tls = server.tls_required
        || nats.nats_ca_file.is_some()
        || servers(nats).is_ok_and(|(urls, _)| urls.iter().all(|url| url.starts_with("tls:")));
    let advice = "NATS is reached without TLS, and it carries models' text. Use a tls:// URL, and REMIT_NATS_CA_FILE";
    checkup.advise("NATS is reached over TLS", (!has_tls).then_some(advice));
    checkup.require("JetStream is on", (!server.jetstream).then_some(NO_JETSTREAM));
    let fault = format!("NATS takes messages of only {} bytes. Set max_payload to 1MB or more", server.max_payload);
    checkup.require("NATS takes large enough messages", (server.max_payload < PAYLOAD_BYTES).then_some(fault));

    // Nothing is ever sent to these subjects.
    let foreign = if service == Service::Audit { "remit.live.doctor" } else { "_INBOX_audit.doctor" };
    let _subscription = client.subscribe(foreign).await;
    let is_confined = tokio::time::timeout(Duration::from_secs(1), refused.cancelled()).await.is_ok();
    let advice = "The NATS user may listen to other services' subjects. Give it its permissions from deploy/nats/permissions.conf";
    checkup.advise("The NATS user is kept to this service's subjects", (!is_confined).then_some(advice));
    if service == Service::Audit {
        let jetstream = jetstream::new(client.clone());
        let answer = tokio::time::timeout(Duration::from_secs(3), jetstream.get_stream(STREAM)).await;
        // JetStream's own "no such stream" will do: the service makes it.
        let is_heard = answer.is_ok_and(|answer| {
            answer.err().is_none_or(|error| matches!(error.kind(), GetStreamErrorKind::JetStream(_)))
        });
        let fault =
            "JetStream does not answer the NATS user. Give it its permissions from deploy/nats/permissions.conf";
        checkup.require("The NATS user may use JetStream", (!is_heard).then_some(fault));
    }
    true
}
