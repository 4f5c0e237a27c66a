//! A question in Cedar's terms. Only the parts of the context that the rules mention are built.

use std::collections::HashSet;

use cedar_policy::{
    Authorizer, Context, Decision, Entities, Entity, EntityUid, Policy, Request, RestrictedExpression as Expression,
};
use remit_domain::{PrincipalKind, SUM_UNITS, Tally, ToolName};

use crate::{
    Command, Policies, Question,
    rules::{Layer, ToolRules, uid},
    shape::{Conversion, Shape},
    written::is_written,
};

/// Anything that went wrong on the way to a ruling.
pub(crate) struct Fault(pub(crate) String);

impl<E: std::fmt::Display> From<E> for Fault {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

pub(crate) struct Case<'a> {
    policies: &'a Policies,
    question: &'a Question<'a>,
    pub(crate) tool: &'a ToolRules,
    principal: EntityUid,
    resource: EntityUid,
    entities: Entities,
}

/// A case, with the context that one layer needs.
pub(crate) struct Hearing<'a> {
    case: &'a Case<'a>,
    layer: &'a Layer,
    context: Vec<(&'static str, Expression)>,
}

impl<'a> Case<'a> {
    pub(crate) fn new(policies: &'a Policies, question: &'a Question<'a>) -> Result<Self, Fault> {
        let tool = policies.tools.get(question.tool).ok_or("the tool is not defined")?;
        let (types, actor) = (&policies.types, question.actor);
        let kind = match actor.name.kind {
            PrincipalKind::User => &types.user,
            PrincipalKind::App => &types.app,
            PrincipalKind::Agent => &types.agent,
        };
        let principal = uid(kind, actor.name.alias.as_str());
        let groups = actor.groups.iter().map(|group| uid(&types.group, group.as_str()));
        let scopes = actor.roles.keys().map(|scope| uid(&types.members, scope.as_str()));
        let resource = uid(&types.scope, &question.scope.to_string());
        let above = question.lineage.iter().map(|scope| uid(&types.scope, scope.as_str()));
        let entities = [
            Entity::new_no_attrs(principal.clone(), groups.chain(scopes).collect()),
            Entity::new_no_attrs(resource.clone(), above.filter(|scope| *scope != resource).collect()),
            Entity::new_no_attrs(tool.action.clone(), HashSet::from([tool.group.clone()])),
        ];
        Ok(Self { policies, question, tool, principal, resource, entities: Entities::from_entities(entities, None)? })
    }

    pub(crate) fn before(&'a self, layer: &'a Layer) -> Result<Hearing<'a>, Fault> {
        let question = self.question;
        if question.actor.groups_unknown && layer.restricts_by_group {
            return Err("a rule depends on groups, and the requester's are not known: their token had too many to list, or is old".into());
        }
        let stand_in = Expression::new_entity_uid(uid(&self.policies.types.opaque, ""));
        let mut conversion = Conversion { stand_in, path: Vec::new(), unfit: Vec::new(), undeclared: Vec::new() };
        let arguments =
            conversion.record(&self.tool.shape, question.arguments).ok_or("the arguments are not a record")?;
        if let Some(name) = conversion
            .unfit
            .iter()
            .find(|path| layer.attributes.looks_at(path) == Some(true))
            .map(|path| path.join("."))
        {
            let advice = "leave it out in place of a null, and keep numbers within 64 bits and four decimals";
            return Err(format!("a rule reads the argument `{name}`, and cannot judge its value; {advice}").into());
        }
        // The rule would not see it, and the tool might.
        if let Some(name) = conversion
            .undeclared
            .iter()
            .find(|path| layer.attributes.looks_at(path).is_some())
            .map(|path| path.join("."))
        {
            return Err(format!("a rule looks for an argument like `{name}`, which the tool's schema does not have; send only those that it has").into());
        }
        let mut context = vec![
            ("args", arguments),
            ("untrusted", Expression::new_bool(question.label.is_untrusted())),
            ("agent", Expression::new_string(question.agent.to_string())),
            ("sources", Expression::new_set(question.label.source_names().into_iter().map(Expression::new_string))),
        ];
        if layer.attributes.mentions("from_requester") {
            context.push(("from_requester", self.written_arguments()));
        }
        if self.tool.is_shell && layer.attributes.mentions("command") {
            context.push(("command", Command::of(question.arguments).cedar_value()?));
        }
        if layer.attributes.mentions("total") {
            let mut tally = self.summable(question.tool)?;
            tally.count(question.arguments, 1);
            context.push(("total", sums(&self.tool.shape, &tally)?));
        }
        if layer.attributes.mentions("history") {
            context.push(("history", self.history(layer)?));
        }
        Ok(Hearing { case: self, layer, context })
    }

    /// A peer's words are never its principal's own say-so.
    fn written_arguments(&self) -> Expression {
        let Question { actor, history, may_use, arguments, .. } = self.question;
        let is_peer = [&actor.name].into_iter().chain(&actor.via).any(|name| name.kind == PrincipalKind::Agent);
        let said = history.said_by(actor.id()).filter(|(label, _)| !is_peer && may_use(label));
        let said: Vec<&str> = said.map(|(_, text)| text).collect();
        let written = arguments.iter().filter(|(_, value)| is_written(value, &said));
        Expression::new_set(written.map(|(name, _)| Expression::new_string(name.clone())))
    }

    /// A verdict that depended on arguments which the audience may not read would tell them of those.
    fn summable(&self, tool: &ToolName) -> Result<Tally, Fault> {
        let tally = self.question.history.of(tool).cloned().unwrap_or_default();
        if tally.label.as_ref().is_some_and(|label| !(self.question.may_use)(label)) {
            return Err("a rule adds up earlier calls that not everyone here may read; ask in a new session".into());
        }
        Ok(tally)
    }

    fn history(&self, layer: &Layer) -> Result<Expression, Fault> {
        let (wanted, mut tools) = (layer.attributes.in_history(), Vec::new());
        for (name, rules) in wanted.iter().filter_map(|name| self.policies.tools.get_key_value(*name)) {
            let (calls, succeeded) =
                self.question.history.of(name).map_or((0, 0), |tally| (tally.calls, tally.succeeded));
            let mut fields = vec![
                ("calls".into(), Expression::new_long(calls)),
                ("succeeded".into(), Expression::new_long(succeeded)),
            ];
            if wanted.contains("sum") {
                fields.push(("sum".into(), sums(&rules.shape, &self.summable(name)?)?));
            }
            tools.push((name.to_string(), Expression::new_record(fields)?));
        }
        Ok(Expression::new_record(tools)?)
    }
}

/// A sum that Cedar cannot hold becomes the largest that it can.
fn sums(shape: &Shape, tally: &Tally) -> Result<Expression, Fault> {
    let sum = |(name, is_whole): (&str, bool)| {
        let units = tally.sums.get(name).copied().unwrap_or(0);
        let value = if is_whole {
            Expression::new_long(((units + SUM_UNITS - 1) / SUM_UNITS).try_into().unwrap_or(i64::MAX))
        } else {
            let units = units.min(i64::MAX.into());
            Expression::new_decimal(format!("{}.{:04}", units / SUM_UNITS, units % SUM_UNITS))
        };
        (name.to_owned(), value)
    };
    Ok(Expression::new_record(shape.numbers().map(sum))?)
}

impl<'a> Hearing<'a> {
    /// Cedar's decision, and the rules that made it. A deny that no rule made has none.
    pub(crate) fn evaluate(&self, approved: bool) -> Result<(Decision, Vec<&'a Policy>), Fault> {
        let Case { principal, resource, tool, entities, .. } = self.case;
        let pairs = self.context.iter().cloned().chain([("approved", Expression::new_bool(approved))]);
        let context = Context::from_pairs(pairs.map(|(key, value)| (key.to_owned(), value)))?;
        let request = Request::new(principal.clone(), tool.action.clone(), resource.clone(), context, None)?;
        let response = Authorizer::new().is_authorized(&request, &self.layer.rules, entities);
        if let Some(error) = response.diagnostics().errors().next() {
            return Err(error.into());
        }
        let deciding = response.diagnostics().reason().filter_map(|id| self.layer.rules.policy(id));
        Ok((response.decision(), deciding.collect()))
    }
}
