//! HTTP tools with templates, tools from an OpenAPI document, and results that say who may read them.

use crate::harness::*;

async fn define(acme: &Company, http: Value, changes: Value) -> Response {
    let input = json!({"type": "object", "properties": {"id": {}, "tags": {}, "region": {}, "note": {}}});
    let http = with(json!({"url": format!("{}/tools?v=1", acme.outside.url())}), http);
    acme.admin
        .post(
            "/v1/apply",
            json!({"tools": [acme.tool("lookup", with(json!({"http": http, "input": input}), changes))]}),
        )
        .await
}

#[tokio::test]
async fn an_argument_stays_within_its_place_in_the_request() {
    let acme = Company::new().await;
    let http = json!({"method": "put", "path": "/orders/{id}", "query": {"tag": "{tags}", "all": "{tags,}"}, "headers": {"X-Region": "eu-{region}"}});
    define(&acme, http, json!({})).await.ok();
    let sent = async |arguments| {
        let (before, result) = (acme.outside.seen().len(), acme.alice.result("lookup", arguments).await);
        acme.outside.seen().into_iter().skip(before).find(|seen| seen.tool.is_some()).ok_or(result)
    };
    let seen = sent(json!({"id": "../a b?c#", "tags": ["x&y=1", 2], "region": "west", "note": "hi"})).await.unwrap();
    assert_eq!(seen.line, "PUT /tools/orders/..%2Fa%20b%3Fc%23?v=1&all=x%26y%3D1%2C2&tag=x%26y%3D1&tag=2");
    assert_eq!((&*seen.headers["x-region"], seen.body), ("eu-west", json!({"note": "hi"})));
    assert_eq!(sent(json!({"id": 7})).await.unwrap().line, "PUT /tools/orders/7?v=1");
    for arguments in [json!({"id": ".."}), json!({"id": ""}), json!({}), json!({"id": 1, "region": "a\r\nX-Admin: 1"})]
    {
        assert_has(&sent(arguments).await.unwrap_err()["text"], "Nothing was sent");
    }

    define(&acme, json!({"path": "/lookup", "body": ""}), json!({})).await.ok();
    assert_eq!(sent(json!({})).await.unwrap().headers["content-length"], "0");
    define(&acme, json!({"body": "{note}", "form": true}), json!({})).await.ok();
    acme.alice.result("lookup", json!({"note": {"a": "x y", "b": [1, 2]}})).await;
    assert!(acme.outside.seen().iter().any(|seen| seen.text == "a=x+y&b=1&b=2"));
    assert_has(define(&acme, json!({"path": "/{regoin}"}), json!({})).await.body, "did you mean `region`");
    assert_has(define(&acme, json!({"headers": {"Authorization": "x"}}), json!({})).await.body, "name a `credential`");
}

#[tokio::test]
async fn an_openapi_document_becomes_tools_that_call_its_operations() {
    let acme = Company::new().await;
    let document = format!(
        "\u{feff}openapi: 3.0.3\r\nservers: [{{url: '{}/tools'}}]\r\npaths:\r\n  /pets/{{pet-id}}:\r\n    get:\r\n      operationId: getPet\r\n      \
         parameters: [{{name: pet-id, in: path, required: true, schema: {{type: integer}}}}]\r\n    delete: {{operationId: removePet, parameters: [{{name: pet-id, in: path, required: true}}]}}\r\n",
        acme.outside.url()
    );
    let (code, manifest, errors) = remit(&acme.admin, &["import", "-", "--source", "finance"], &document).await;
    assert_eq!(code, 0, "{errors}");
    assert_eq!(remit(&acme.admin, &["apply", "-"], &manifest).await.0, 0, "{manifest}");
    acme.apply(json!({"agents": [acme.agent(json!({"tools": ["getPet", "removePet"]}))]})).await;
    acme.outside.tool("pets/7", |seen| Answer::text(200, seen.line.clone()));
    assert_eq!(acme.alice.result("getPet", json!({"pet_id": 7})).await["text"], "GET /tools/pets/7");
    assert_eq!(acme.alice.decision(r#"removePet {"pet_id":7}"#).await, "ask");
}

#[tokio::test]
async fn a_labelled_result_keeps_the_items_that_everyone_may_read_and_takes_their_sources() {
    let acme = Company::new().await;
    acme.apply(json!({"tools": [acme.tool("lookup", json!({"labelled": true}))]})).await;
    let items = json!([
        {"text": "open", "sources": []},
        {"text": SALARY, "sources": ["scope:hr"]},
        {"text": "hers", "sources": ["scope:personal:alice"]},
        {"text": "stray", "sources": ["scope:legal"]},
        {"text": "stray"},
    ]);
    acme.outside.tool("lookup", move |_| Answer::json(200, &json!({"items": items, "total": "stray"})));
    let alone = acme.alice.ask("call lookup").await;
    ["open", SALARY, "hers"].iter().for_each(|part| assert_has(&alone["output"], part));
    assert_lacks(&alone["output"], "stray");
    acme.alice.share(text(&alone["session"]), "user:bob").await.ok();
    assert_lacks(json!(acme.person("bob").entries(text(&alone["session"])).await), SALARY);

    let shared = acme.alice.session_of(json!({"agent": "clerk", "audience": ["user:bob"]})).await;
    assert_eq!(
        acme.alice.results(&shared, &[("lookup", json!({}))]).await[0]["text"],
        r#"{"items":[{"text":"open","sources":[]}]}"#
    );
    acme.outside.tool("lookup", |_| Answer::text(200, SALARY));
    assert_has(&acme.alice.result("lookup", json!({})).await["text"], "is withheld");
}
