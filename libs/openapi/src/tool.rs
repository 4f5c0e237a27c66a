//! One operation as a tool: its arguments, and the templates that place them.

use serde_json::{Map, Value, json};

use crate::{
    body::Body,
    budget::{self, Budget, Size},
    document::Document,
    limits,
    names::{self, Distinct},
    operation::Operation,
    parameters::{self, Parameter},
    schema::Schemas,
};

#[derive(Default)]
pub(crate) struct Tool {
    /// Optional inputs that it cannot send, and why.
    pub(crate) left_out: Vec<String>,
    names: Distinct,
    properties: Map<String, Value>,
    required: Vec<String>,
    url: String,
    path: String,
    query: Map<String, Value>,
    headers: Map<String, Value>,
    body: Option<String>,
    is_form: bool,
}

impl Tool {
    pub(crate) fn new<'a>(
        document: &'a Document<'a>,
        operation: &Operation<'a>,
        url: String,
        budget: &mut Budget,
    ) -> Result<Self, String> {
        if !operation.own.is_object() {
            return Err("the operation is not an object".into());
        } else if matches!(&*operation.method, "OPTIONS" | "TRACE") {
            return Err("the method is not supported".into());
        }
        let (in_body, parameters): (Vec<_>, Vec<_>) = parameters::of(document, operation, budget)?
            .into_iter()
            .partition(|parameter| matches!(parameter.place, "body" | "formData"));
        let (mut tool, mut schemas) = (Self { url, ..Self::default() }, Schemas::new(document, budget));
        tool.add_path(operation.path, &parameters, &mut schemas)?;
        for parameter in parameters.iter().filter(|parameter| parameter.place != "path") {
            if let Some(template) = tool.add_parameter(parameter, &mut schemas)? {
                let place = if parameter.place == "query" { &mut tool.query } else { &mut tool.headers };
                place.insert(parameter.name.to_owned(), template.into());
            }
        }
        let body = match document.is_swagger {
            true => Body::of_parameters(document, operation, &in_body, &mut schemas)?,
            false => Body::of(operation, &mut schemas)?,
        };
        match body {
            Some(body) => tool.add_body(body, operation, &parameters)?,
            None => tool.body = operation.sends_the_rest().then(String::new),
        }
        if Size::of(&tool.input()).values >= limits::INPUT_VALUES { Err(budget::too_large()) } else { Ok(tool) }
    }

    fn add_path<'a>(
        &mut self,
        path: &'a str,
        parameters: &[Parameter<'a>],
        schemas: &mut Schemas<'a, '_>,
    ) -> Result<(), String> {
        // Some documents tell operations on one path apart by a fragment, which is never sent.
        let mut rest = path.split('#').next().unwrap_or_default();
        let is_text = |text: &str| !text.contains(|letter: char| "{}?".contains(letter) || letter.is_whitespace());
        let invalid = || "a path has to start with `/`, close its braces, and have no query or spaces".to_owned();
        let mut templates = Map::new();
        while let Some((before, after)) = rest.split_once('{') {
            let (name, after) = after.split_once('}').filter(|_| is_text(before)).ok_or_else(invalid)?;
            if !templates.contains_key(name) {
                let template = match parameters.iter().find(|known| (known.place, known.name) == ("path", name)) {
                    Some(parameter) => self.add_parameter(parameter, schemas)?,
                    None => Some(format!("{{{}}}", self.add_argument(name, json!({"type": "string"}), true))),
                };
                templates.insert(name.to_owned(), template.into());
            }
            self.path.extend([before, templates[name].as_str().unwrap_or_default()]);
            rest = after;
        }
        self.path.push_str(rest);
        if path.starts_with('/') && is_text(rest) { Ok(()) } else { Err(invalid()) }
    }

    /// Returns its template, unless it is left out.
    fn add_parameter<'a>(
        &mut self,
        parameter: &Parameter<'a>,
        schemas: &mut Schemas<'a, '_>,
    ) -> Result<Option<String>, String> {
        let schema = schemas.convert(parameter.schema(), parameter.own)?;
        match parameter.joins(&schema, schemas.document.is_swagger) {
            Ok(joins) => {
                let name = self.add_argument(parameter.name, schema, parameter.is_required());
                Ok(Some(format!("{{{name}{}}}", if joins { "," } else { "" })))
            }
            Err(reason) => self.leave_out(parameter.name, parameter.is_required(), &reason).map(|()| None),
        }
    }

    fn add_body(
        &mut self,
        mut body: Body,
        operation: &Operation<'_>,
        parameters: &[Parameter<'_>],
    ) -> Result<(), String> {
        if operation.only_reads() {
            return self.leave_out("body", body.is_required, "a GET or a HEAD cannot have a body");
        }
        for name in body.take_nested_fields() {
            self.leave_out(&name, body.requires(&name), "objects in forms are not supported")?;
        }
        self.is_form = body.is_form;
        let is_taken =
            |name: &String| self.properties.contains_key(name) || parameters.iter().any(|known| known.name == name);
        match body.plain_properties().filter(|plain| operation.sends_the_rest() && !plain.keys().any(is_taken)) {
            Some(plain) => {
                self.required.extend(plain.keys().filter(|name| body.requires(name)).cloned());
                self.properties.extend(plain.clone());
            }
            None => self.body = Some(format!("{{{}}}", self.add_argument("body", body.schema, body.is_required))),
        }
        Ok(())
    }

    fn add_argument(&mut self, wanted: &str, schema: Value, is_required: bool) -> String {
        let name = self.names.claim(names::argument(wanted));
        self.properties.insert(name.clone(), schema);
        self.required.extend(is_required.then(|| name.clone()));
        name
    }

    /// A tool is of use without an optional input, but not without a required one.
    fn leave_out(&mut self, name: &str, is_required: bool, reason: &str) -> Result<(), String> {
        if is_required {
            return Err(format!("`{name}` is required, and {reason}"));
        }
        self.left_out.push(format!("imported without the optional `{name}`: {reason}"));
        Ok(())
    }

    fn input(&self) -> Value {
        let mut input = json!({"type": "object", "properties": self.properties});
        if !self.required.is_empty() {
            input["required"] = json!(self.required);
        }
        input["additionalProperties"] = false.into();
        input
    }

    pub(crate) fn into_json(self, name: String, operation: &Operation<'_>) -> Value {
        let input = self.input();
        let mut http = json!({"url": self.url, "method": operation.method, "path": self.path});
        for (key, templates) in [("query", self.query), ("headers", self.headers)] {
            if !templates.is_empty() {
                http[key] = templates.into();
            }
        }
        if let Some(body) = self.body {
            http["body"] = body.into();
        }
        if self.is_form {
            http["form"] = true.into();
        }
        let effect = if operation.only_reads() { "read" } else { "write" };
        json!({"name": name, "description": operation.description(), "effect": effect, "input": input, "http": http})
    }
}
