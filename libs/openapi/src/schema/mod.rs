//! From a document's schemas to JSON Schema 2020-12 that stands alone.

mod keywords;
mod merge;

use serde_json::{Map, Value};

use self::keywords::Holds;
use crate::{
    budget::{Budget, Size},
    document::{Document, items},
    limits,
    operation::shortened,
};

type Schema = Map<String, Value>;

pub(crate) struct Schemas<'a, 'b> {
    pub(crate) document: &'a Document<'a>,
    pub(crate) budget: &'b mut Budget,
    /// The targets being written out. To meet one again is a cycle.
    open: Vec<&'a Value>,
    /// How many schemas were cut to `{}`.
    cuts: usize,
}

impl<'a, 'b> Schemas<'a, 'b> {
    pub(crate) fn new(document: &'a Document<'a>, budget: &'b mut Budget) -> Self {
        Self { document, budget, open: Vec::new(), cuts: 0 }
    }

    pub(crate) fn follow(&mut self, value: &'a Value) -> Result<&'a Value, String> {
        self.document.follow(value, self.budget)
    }

    /// An argument's schema, with the description of the parameter or the body that has it.
    pub(crate) fn convert(&mut self, schema: &'a Value, owner: &Value) -> Result<Value, String> {
        let mut schema = self.schema(schema, 3)?;
        if let Some(description) = owner["description"].as_str().map(shortened).filter(|text| !text.is_empty()) {
            self.budget.spend(1, description.len())?;
            schema.insert("description".into(), description.into());
        }
        let mut schema = schema.into();
        keywords::settle_properties(&mut schema);
        Ok(schema)
    }

    fn schema(&mut self, source: &'a Value, level: usize) -> Result<Schema, String> {
        let Some(members) = source.as_object() else {
            self.budget.spend(1, 0)?;
            return Ok(Schema::from_iter((source == false).then(|| ("not".into(), Schema::new().into()))));
        };
        self.budget.spend(1 + members.len(), 0)?;
        if level > limits::SCHEMA_LEVELS {
            return Ok(self.cut());
        }
        let mut schema = Schema::new();
        for (keyword, value) in members {
            let cuts = self.cuts;
            let Some(value) = self.keyword(keyword, value, level)? else { continue };
            // A cut schema allows everything, which under these would forbid more.
            let is_cut = self.cuts > cuts;
            match keyword.as_str() {
                "not" | "if" if is_cut => {}
                "oneOf" if is_cut || members.contains_key("discriminator") => {
                    schema.entry("anyOf").or_insert(value);
                }
                _ => drop(schema.insert(keyword.clone(), value)),
            }
        }
        keywords::convert_bounds(source, &mut schema);
        let target = source["$ref"].as_str().map(|reference| self.reference(reference, level)).transpose()?;
        merge::all_of(&mut schema, target);
        if source["nullable"] == true || source["x-nullable"] == true {
            keywords::allow_null(&mut schema);
        }
        Ok(schema)
    }

    fn reference(&mut self, reference: &str, level: usize) -> Result<Schema, String> {
        let target = self.document.target(reference, self.budget)?;
        if self.open.len() >= limits::REFERENCE_CHAIN || self.open.iter().any(|open| std::ptr::eq(*open, target)) {
            return Ok(self.cut());
        }
        self.open.push(target);
        let schema = self.schema(target, level);
        self.open.pop();
        schema
    }

    fn cut(&mut self) -> Schema {
        self.cuts += 1;
        Schema::new()
    }

    /// `None` for a keyword that is not JSON Schema's, or whose value is of the wrong kind.
    fn keyword(&mut self, keyword: &str, value: &'a Value, level: usize) -> Result<Option<Value>, String> {
        Ok(Some(match (keywords::holds(keyword), value) {
            (Some(Holds::Schema), Value::Bool(_)) => value.clone(),
            (Some(Holds::Schema), Value::Object(_)) => self.schema(value, level + 1)?.into(),
            (Some(Holds::List), Value::Array(list)) if !list.is_empty() => {
                list.iter().map(|item| self.schema(item, level + 2)).collect::<Result<_, _>>()?
            }
            (Some(Holds::Map), Value::Object(map)) => {
                let members = map.iter().map(|(name, member)| Ok((name.clone(), self.property(name, member, level)?)));
                members.collect::<Result<_, String>>()?
            }
            (Some(Holds::Data), _) => {
                let size = Size::of(value);
                self.budget.spend(size.values, size.bytes)?;
                return Ok(if size.levels <= limits::DATA_LEVELS { keywords::data(keyword, value) } else { None });
            }
            _ => return Ok(None),
        }))
    }

    /// One that is read-only is dropped later, so what it refers to is not written out.
    fn property(&mut self, name: &str, source: &'a Value, level: usize) -> Result<Schema, String> {
        self.budget.spend(1, name.len())?;
        if source["readOnly"] == true {
            return Ok(Schema::from_iter([("readOnly".into(), true.into())]));
        }
        self.schema(source, level + 2)
    }
}

/// Whether a converted schema says that its value can be of this type.
pub(crate) fn may_be(schema: &Value, kind: &str) -> bool {
    let implied_by = if kind == "object" { "properties" } else { "items" };
    match &schema["type"] {
        Value::Null => {
            let mut branches = ["anyOf", "oneOf", "allOf"].iter().flat_map(|keyword| items(&schema[keyword]));
            schema.get(implied_by).is_some() || branches.any(|branch| may_be(branch, kind))
        }
        stated => stated == kind || items(stated).iter().any(|stated| stated == kind),
    }
}
