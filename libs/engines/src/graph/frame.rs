//! One run of a graph or a sub-graph: its state, and what happens at its barrier.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
};

use remit_domain::{Derived, Label, Provenance, Trust};
use serde_json::Value;

use super::{
    Graph, Node, Way,
    datum::Datum,
    expression::Variables,
    fuel::{self, Fuel},
    state::{ITEM, RESULT, Slot},
    task::{Fate, Task},
};

pub(super) struct Frame {
    pub(super) graph: Arc<Graph>,
    /// What the ids of its tasks start with.
    pub(super) prefix: String,
    /// The task that it runs for.
    pub(super) parent: Option<usize>,
    /// The nodes of the present super-step, in order.
    pub(super) running: Vec<Visit>,
    pub(super) unfinished: usize,
    /// Of all that has chosen its edges. Whatever runs next gives that away, so it has those sources. But whoever wrote
    /// it could only choose among edges that the graph's author has drawn, so it is not untrusted for that.
    pub(super) control: Arc<Provenance>,
    state: Vec<Slot>,
    due: BTreeSet<usize>,
    visits: Vec<u32>,
}

pub(super) struct Visit {
    pub(super) node: usize,
    pub(super) tasks: Range<usize>,
}

/// For each key, in the order in which they are folded.
type Writes = BTreeMap<usize, Vec<Derived<Option<Value>>>>;

impl Frame {
    pub(super) fn new(graph: Arc<Graph>, control: Arc<Provenance>) -> Self {
        let null = Arc::new(Datum::new(Value::Null));
        let initial = graph.keys.iter().map(|key| key.initial.clone().unwrap_or_else(|| null.clone()));
        let state = initial.map(|datum| Slot { datum, provenance: control.clone() }).collect();
        let (due, visits) = (graph.start.iter().copied().collect(), vec![0; graph.nodes.len()]);
        Self {
            graph,
            prefix: String::new(),
            parent: None,
            running: Vec::new(),
            unfinished: 0,
            control,
            state,
            due,
            visits,
        }
    }

    /// A sub-graph's keys start as those of the same name that its node has.
    pub(super) fn inner(&self, graph: &Arc<Graph>, task: &Task, fuel: &mut Fuel) -> Result<Self, String> {
        let (mut inner, node) = (Self::new(graph.clone(), self.control.clone()), &self.graph.nodes[task.node]);
        let reads = node.reads.iter().map(|key| (&*self.graph.keys[*key].name, self.state[*key].clone()));
        let item =
            task.item.iter().flatten().map(|datum| Slot { datum: datum.clone(), provenance: task.provenance.clone() });
        for (name, Slot { datum, provenance }) in reads.chain(ITEM.into_iter().zip(item)) {
            let Some(key) = graph.keys.iter().position(|key| key.name == name) else { continue };
            inner.state[key].provenance = provenance;
            if !datum.json.is_null() {
                inner.state[key].datum = graph.keys[key].hold(datum.json.clone(), fuel)?;
            }
        }
        // That it runs at all says something of the list.
        task.item.as_ref().inspect(|_| inner.choose_by(&task.provenance));
        Ok(inner)
    }

    pub(super) fn variables<'a>(
        &'a self,
        keys: impl IntoIterator<Item = usize>,
        task: Option<&'a Task>,
    ) -> Variables<'a> {
        let state = keys.into_iter().map(|key| (&*self.graph.keys[key].name, &*self.state[key].datum));
        let item = task.into_iter().flat_map(|task| task.item.iter().flatten().map(|datum| &**datum));
        Variables(state.chain(ITEM.into_iter().zip(item)).collect())
    }

    /// Of whatever is made from these keys, here and now.
    pub(super) fn provenance(&self, keys: impl IntoIterator<Item = usize>) -> Arc<Provenance> {
        let mut all = Provenance::clone(&self.control);
        keys.into_iter().for_each(|key| all.absorb(&self.state[key].provenance));
        Arc::new(all)
    }

    /// Folds the writes of the super-step that has run, and follows its edges.
    pub(super) fn cross(&mut self, tasks: &mut [Task], fuel: &mut Fuel) -> Result<(), String> {
        let (graph, mut writes, mut fates) = (self.graph.clone(), Writes::new(), Vec::new());
        for Visit { node: place, tasks: own } in std::mem::take(&mut self.running) {
            let (node, tasks) = (&graph.nodes[place], &mut tasks[own]);
            let mut read = self.provenance(node.reads.iter().copied());
            tasks.iter().for_each(|task| Arc::make_mut(&mut read).absorb(&task.provenance));
            let outcome = self.gather(node, tasks, &read, &mut writes, fuel);
            let has_choice = node.spec.on_error.is_some() || node.spec.approval.is_some();
            fates.push((node, outcome?, has_choice.then_some(read)));
        }
        writes.into_iter().try_for_each(|(key, writes)| self.fold(key, writes, fuel))?;
        for (node, fate, decider) in fates {
            decider.inspect(|decider| self.choose_by(decider));
            let onward = self.onward(node, fate, fuel).map_err(|fault| self.blame(node, &fault))?;
            self.due.extend(onward);
        }
        Ok(())
    }

    /// Each reads the state as it was before the super-step.
    fn gather(
        &self,
        node: &Node,
        tasks: &mut [Task],
        read: &Arc<Provenance>,
        writes: &mut Writes,
        fuel: &mut Fuel,
    ) -> Result<Fate, String> {
        let mut write = |key, value| writes.entry(key).or_default().push(Derived { value, provenance: read.clone() });
        let mut worst = Fate::Done;
        // That a fan-out has added nothing says something of its list.
        node.writes.iter().filter(|_| node.each.is_some()).for_each(|(key, _)| write(*key, None));
        for task in tasks {
            match self.writes_of(node, task, fuel) {
                Ok((fate, values)) => {
                    node.writes.iter().zip(values).for_each(|((key, _), value)| write(*key, Some(value)));
                    worst = worst.max(fate);
                }
                Err(cause) if node.spec.on_error.is_none() => return Err(self.blame(node, &cause)),
                Err(cause) => {
                    node.error_key.filter(|_| worst != Fate::Failed).inspect(|key| write(*key, Some(cause.into())));
                    worst = Fate::Failed;
                }
            }
        }
        Ok(worst)
    }

    fn writes_of(&self, node: &Node, task: &mut Task, fuel: &mut Fuel) -> Result<(Fate, Vec<Value>), String> {
        let harvest = task.harvest()?;
        let outcome = [Datum::new(harvest.result), Datum::new((*harvest.text).into())];
        let mut variables = self.variables(node.reads.iter().copied(), Some(task));
        variables.0.extend(RESULT.into_iter().zip(&outcome));
        let mut values = Vec::new();
        for (key, template) in &node.writes {
            let key = &self.graph.keys[*key];
            let value = template
                .fill(&variables, fuel)
                .map_err(|fault| format!("`{}` cannot be worked out: {fault}", key.name))?;
            values.push(key.check(value)?);
        }
        Ok((harvest.fate, values))
    }

    fn fold(&mut self, place: usize, writes: Vec<Derived<Option<Value>>>, fuel: &mut Fuel) -> Result<(), String> {
        let (key, slot) = (&self.graph.keys[place], &mut self.state[place]);
        let (mut value, mut provenance) = match key.reducer {
            Some(_) => fuel
                .pay(fuel::weight(slot.datum.cel.as_ref()))
                .map(|()| (slot.datum.json.clone(), slot.provenance.clone()))?,
            None => (Value::Null, self.control.clone()),
        };
        for write in writes {
            Arc::make_mut(&mut provenance).absorb(&write.provenance);
            value = write.value.into_iter().try_fold(value, |value, write| key.fold(value, write))?;
        }
        let is_unwritten = key.reducer.is_some() && value == slot.datum.json;
        *slot = Slot { datum: if is_unwritten { slot.datum.clone() } else { key.hold(value, fuel)? }, provenance };
        Ok(())
    }

    fn onward(&mut self, node: &Node, fate: Fate, fuel: &mut Fuel) -> Result<Vec<usize>, String> {
        let rejected = || node.edge(|way| matches!(way, Way::Rejected));
        let taken = match fate {
            Fate::Failed => node.edge(|way| matches!(way, Way::Error)),
            Fate::Rejected => rejected(),
            Fate::Expired => node.edge(|way| matches!(way, Way::Expired)).or_else(rejected),
            Fate::Done => return self.route(node, fuel),
        };
        Ok(taken.unwrap_or_default().into())
    }

    fn route(&mut self, node: &Node, fuel: &mut Fuel) -> Result<Vec<usize>, String> {
        for edge in &node.edges {
            let Way::When { holds, .. } = &edge.way else { return Ok(edge.to.clone()) };
            let keys = self.keys_named(|name| holds.variables.contains(name));
            self.choose_by(&self.provenance(keys.clone()));
            match holds
                .evaluate(&self.variables(keys, None), fuel)
                .map_err(|fault| format!("a route cannot be worked out: {fault}"))?
            {
                Value::Bool(true) => return Ok(edge.to.clone()),
                Value::Bool(false) => {}
                _ => return Err("a route's `when` is neither true nor false".into()),
            }
        }
        Ok(Vec::new())
    }

    fn keys_named(&self, is_used: impl Fn(&str) -> bool) -> Vec<usize> {
        (0..self.state.len()).filter(|key| is_used(&self.graph.keys[*key].name)).collect()
    }

    pub(super) fn choose_by(&mut self, decider: &Provenance) {
        let control = Arc::make_mut(&mut self.control);
        control.origins.absorb(&decider.origins);
        decider.label.sources().for_each(|source| control.label.absorb(&Label::new(source.clone(), Trust::Trusted)));
    }

    /// The nodes of the next super-step. With none, the graph has ended.
    pub(super) fn next_nodes(&mut self) -> Result<Vec<usize>, String> {
        loop {
            let is_free = |node: &usize| self.due.iter().all(|other| !self.graph.order.holds_back(*other, *node));
            let mut free = Vec::from_iter(self.due.iter().copied().filter(is_free));
            // In cycles that overlap, each may wait for another.
            if free.is_empty() {
                free.extend(self.due.first());
            }
            let is_spent = |node: &&usize| self.graph.nodes[**node].spec.max_visits == Some(self.visits[**node]);
            let Some(spent) = free.iter().find(is_spent) else {
                self.due.retain(|node| !free.contains(node));
                free.iter().for_each(|node| self.visits[*node] += 1);
                return Ok(free);
            };
            let node = &self.graph.nodes[*spent];
            let at_limit =
                || self.blame(node, &format!("it has run {} times, which is its `max_visits`", self.visits[*spent]));
            let instead = node.edge(|way| matches!(way, Way::Limit)).ok_or_else(at_limit)?;
            self.due.remove(spent);
            self.due.extend(instead);
        }
    }

    pub(super) fn output(&self, fuel: &mut Fuel) -> Result<Derived<Value>, String> {
        let keys = self.keys_named(|name| self.graph.output.uses(name));
        let value = self.graph.output.fill(&self.variables(keys.clone(), None), fuel);
        let value = value.map_err(|fault| format!("The graph's output cannot be worked out: {fault}"))?;
        Ok(Derived { value, provenance: self.provenance(keys) })
    }

    /// Of whatever an error's message may quote.
    pub(super) fn whole(&self) -> Arc<Provenance> {
        self.provenance(0..self.state.len())
    }

    fn blame(&self, node: &Node, cause: &str) -> String {
        format!("The node `{}{}` failed: {cause}", self.prefix, node.name())
    }
}
