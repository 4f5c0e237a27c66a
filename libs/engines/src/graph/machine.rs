//! Runs a graph as a fold over its run's entries. The state is in no entry: it follows from the input and the results.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use remit_domain::{
    ATTACHED, BuiltIn, CallId, CallRequest, Caller, Derived, Effect, Entry, Event, Failure, ModelRequest, Note,
    Provenance, Purpose, Seq, ToolUse, limits,
};
use serde_json::{Value, json};

use super::{
    Graph, Node,
    datum::Datum,
    frame::{Frame, Visit},
    fuel::Fuel,
    state,
    task::{Calling, Progress, Task},
    work::{Reading, Work},
};
use crate::{Engine, heard::Heard, round::Round};

pub(crate) struct Machine {
    frames: Vec<Frame>,
    tasks: Vec<Task>,
    /// The frames whose tasks have all finished. They go on at the next step, when the hooks have seen the results.
    at_barrier: BTreeSet<usize>,
    /// The tasks whose calls are not in the journal yet.
    in_line: VecDeque<usize>,
    open: BTreeMap<CallId, usize>,
    results: BTreeMap<Seq, usize>,
    /// The task that waits for a reply, or for that reply's calls.
    conversing: Option<usize>,
    round: Round,
    input: Option<Heard>,
    fuel: Fuel,
    end: Option<Effect>,
}

impl Machine {
    pub(crate) fn new(graph: Arc<Graph>, own: Provenance) -> Self {
        let (tasks, in_line, open, results, conversing, round, input, fuel, end) = Default::default();
        let (frames, at_barrier) = (vec![Frame::new(graph, Arc::new(own))], BTreeSet::from([0]));
        Self { frames, tasks, at_barrier, in_line, open, results, conversing, round, input, fuel, end }
    }

    fn work(&self, task: usize) -> &Work {
        &self.frames[self.tasks[task].frame].graph.nodes[self.tasks[task].node].work
    }

    fn request(&self, task: usize) -> Option<Derived<CallRequest>> {
        let Task { progress: Progress::Calling(call), provenance, .. } = &self.tasks[task] else { return None };
        Some(Derived { value: call.request.clone(), provenance: provenance.clone() })
    }

    /// Sub-agents that start together share what the run has left, so the next ones wait for them all.
    fn openable(&self) -> impl Iterator<Item = usize> {
        let spawns = |task: &usize| matches!(self.work(*task), Work::Call { tool, .. } if BuiltIn::names_a_spawner(tool.as_str()));
        let is_shared_out = self.open.values().filter(|task| spawns(task)).any(|task| self.tasks[*task].has_begun());
        let room = limits::PARALLEL_CALLS.saturating_sub(self.open.len());
        self.in_line.iter().copied().take_while(move |task| !(is_shared_out && spawns(task))).take(room)
    }

    fn step(&self) -> Option<Effect> {
        let frames = || self.at_barrier.iter().map(|frame| &self.frames[*frame]);
        let provenance = Arc::new(Provenance::union(frames().map(|frame| &*frame.control))?);
        let lines = frames().flat_map(|frame| {
            frame.running.iter().map(|visit| format!("{}{}", frame.prefix, frame.graph.nodes[visit.node].name()))
        });
        Some(Effect::Step(Derived { value: lines.collect::<Vec<_>>().join("\n").into(), provenance }))
    }

    fn take_step(&mut self) {
        for frame in std::mem::take(&mut self.at_barrier) {
            let crossed = self.frames[frame].running.iter().flat_map(|visit| visit.tasks.clone()).collect::<Vec<_>>();
            crossed.iter().for_each(|task| self.give_input(*task));
            let outcome = self.go_on(frame);
            if self.fuel.is_spent() || self.tasks.len() > limits::GRAPH_TASKS {
                let limit = match self.fuel.is_spent() {
                    true => format!("{} units of work in expressions", limits::GRAPH_WORK),
                    false => format!("{} runs of nodes", limits::GRAPH_TASKS),
                };
                return self.fail(format!("The graph reached its limit of {limit}."));
            }
            match (outcome, self.frames[frame].parent) {
                (Ok(None), _) => {}
                (Ok(Some(Derived { value, provenance })), Some(task)) => {
                    self.finish(task, Progress::Done(value), &provenance)
                }
                (Err(cause), Some(task)) => {
                    let mut quoted = self.frames[frame].whole();
                    crossed.iter().for_each(|task| Arc::make_mut(&mut quoted).absorb(&self.tasks[*task].provenance));
                    self.finish(task, Progress::Failed(cause), &quoted);
                }
                (Ok(Some(Derived { value, provenance })), None) => match state::written(&value) {
                    Ok(json) => {
                        self.end =
                            Some(Effect::Say(Derived { value: value.as_str().unwrap_or(&json).into(), provenance }))
                    }
                    Err(fault) => self.fail(format!("The graph's output is too large: {fault}.")),
                },
                (Err(cause), None) => self.fail(cause),
            }
        }
    }

    fn fail(&mut self, message: String) {
        self.end = Some(Effect::Fail(Failure::NodeFailed, message.into()));
    }

    /// What was typed is the result, and `text` has the attachments too.
    fn give_input(&mut self, task: usize) {
        let Some(input) = self.input.as_ref().filter(|_| matches!(self.work(task), Work::Input)) else { return };
        let typed = input.text.split_once(ATTACHED).map_or(&*input.text, |(typed, _)| typed);
        let task = &mut self.tasks[task];
        Arc::make_mut(&mut task.provenance).absorb(&input.provenance);
        if self.fuel.pay(input.text.len() / 8).is_ok() {
            task.progress = Progress::Read(Reading::JsonOrText.read(typed), input.text.clone());
        }
    }

    /// Returns the frame's output, if it has ended.
    fn go_on(&mut self, frame: usize) -> Result<Option<Derived<Value>>, String> {
        self.frames[frame].cross(&mut self.tasks, &mut self.fuel)?;
        let (nodes, graph) = (self.frames[frame].next_nodes()?, self.frames[frame].graph.clone());
        if nodes.is_empty() {
            return self.frames[frame].output(&mut self.fuel).map(Some);
        }
        nodes.into_iter().for_each(|place| self.visit(frame, place, &graph.nodes[place]));
        if self.frames[frame].unfinished == 0 {
            self.at_barrier.insert(frame);
        }
        Ok(None)
    }

    fn visit(&mut self, frame: usize, place: usize, node: &Node) {
        let (at, first) = (&self.frames[frame], self.tasks.len());
        let (reads, provenance) =
            (at.variables(node.reads.iter().copied(), None), at.provenance(node.reads.iter().copied()));
        let task = |item, progress| Task { frame, node: place, item, provenance: provenance.clone(), progress };
        match node.each.as_ref().map(|each| each.items(&reads, &mut self.fuel)) {
            None => self.tasks.push(task(None, Progress::Waiting)),
            Some(Err(fault)) => {
                self.tasks.push(task(None, Progress::Failed(format!("`each` cannot be worked out: {fault}"))))
            }
            Some(Ok(items)) => {
                self.tasks.extend(
                    items.into_iter().take(limits::GRAPH_TASKS + 1).enumerate().map(|(index, item)| {
                        task(Some([item, Datum::new(index.into())].map(Arc::new)), Progress::Waiting)
                    }),
                )
            }
        }
        let tasks = first..self.tasks.len();
        self.frames[frame].running.push(Visit { node: place, tasks: tasks.clone() });
        // An empty fan-out must count, or a cycle of them would be free.
        if tasks.is_empty() {
            self.tasks.push(task(None, Progress::Waiting));
        }
        for task in tasks.take_while(|task| *task < limits::GRAPH_TASKS) {
            if matches!(self.tasks[task].progress, Progress::Waiting) {
                self.tasks[task].progress = self.begin(task, node).unwrap_or_else(Progress::Failed);
            }
            self.frames[frame].unfinished +=
                usize::from(matches!(self.tasks[task].progress, Progress::Waiting | Progress::Calling(_)));
        }
    }

    fn begin(&mut self, place: usize, node: &Node) -> Result<Progress, String> {
        let (task, frames) = (&self.tasks[place], self.frames.len());
        let frame = &self.frames[task.frame];
        let index = task.item.as_ref().map(|[_, index]| format!("[{}]", index.json)).unwrap_or_default();
        let id = format!("{}{}{index}", frame.prefix, node.name());
        match &node.work {
            Work::Function | Work::Input => return Ok(Progress::Done(Value::Null)),
            Work::AskedFor if self.round.unfinished().is_none() => return Ok(Progress::Done(json!({"failed": false}))),
            Work::Converse | Work::AskedFor => self.conversing = Some(place),
            Work::Call { tool, arguments, reading } => {
                let arguments =
                    arguments.fill(&frame.variables(node.reads.iter().copied(), Some(task)), &mut self.fuel);
                let arguments = arguments.and_then(|value| state::written(&value));
                let arguments =
                    arguments.map_err(|fault| format!("its arguments cannot be worked out: {fault}"))?.into();
                self.in_line.push_back(place);
                let request = CallRequest { id: id.into(), name: tool.as_str().into(), arguments };
                return Ok(Progress::Calling(Box::new(Calling::new(request, *reading, node.spec.retry))));
            }
            Work::Graph(graph) => {
                let mut inner = frame.inner(graph, task, &mut self.fuel)?;
                (inner.prefix, inner.parent) = (format!("{id}/"), Some(place));
                self.frames.push(inner);
                self.at_barrier.insert(frames);
            }
        }
        Ok(Progress::Waiting)
    }

    fn finish(&mut self, place: usize, progress: Progress, from: &Provenance) {
        let task = &mut self.tasks[place];
        Arc::make_mut(&mut task.provenance).absorb(from);
        task.progress = progress;
        self.count_finished(place);
    }

    fn count_finished(&mut self, task: usize) {
        let frame = self.tasks[task].frame;
        self.frames[frame].unfinished -= 1;
        self.at_barrier.extend((self.frames[frame].unfinished == 0).then_some(frame));
    }

    fn follow_call(&mut self, call: CallId, entry: &Entry) {
        let Some(&task) = self.open.get(&call) else { return };
        let Event::ToolResult { outcome, .. } = entry.event else { return self.tasks[task].apply(entry) };
        self.open.remove(&call);
        if self.tasks[task].goes_again(outcome) {
            return self.in_line.push_back(task);
        }
        self.tasks[task].apply(entry);
        self.results.insert(entry.seq, task);
        self.count_finished(task);
    }

    fn follow_conversation(&mut self, entry: &Entry) {
        self.round.apply(entry);
        let Some(task) = self.conversing else { return };
        let progress = match (self.work(task), &entry.event) {
            (Work::Converse, Event::ModelReply { calls, .. }) => {
                Progress::Read(json!({"calls": calls}), entry.text().cloned().unwrap_or_default())
            }
            (Work::AskedFor, Event::ToolResult { .. }) if self.round.unfinished().is_some() => {
                return Arc::make_mut(&mut self.tasks[task].provenance).absorb(&entry.provenance);
            }
            (Work::AskedFor, Event::ToolResult { .. }) => Progress::Done(json!({"failed": self.round.failed()})),
            _ => return,
        };
        self.conversing = None;
        self.finish(task, progress, &entry.provenance);
    }
}

impl Engine for Machine {
    fn apply(&mut self, entry: &Entry) {
        self.follow_conversation(entry);
        match &entry.event {
            Event::Input { .. } => self.input = Some(Heard::of(entry)),
            Event::Note(Note::Step) => self.take_step(),
            Event::Note(Note::Call(Caller::Node)) => {
                self.open.extend(self.in_line.pop_front().map(|task| (CallId { asked_in: entry.seq, index: 0 }, task)));
            }
            Event::Note(Note::Output) => self.end = Some(Effect::Finish(entry.seq)),
            Event::ToolCall { call, .. } | Event::Approval { call, .. } | Event::ToolResult { call, .. } => {
                self.follow_call(*call, entry)
            }
            Event::HookResult { .. } => {
                let task = Heard::subject_of(entry).and_then(|seq| self.results.get(&seq));
                let result = task.and_then(|task| self.tasks[*task].result());
                result.into_iter().chain(&mut self.input).for_each(|heard| heard.apply(entry));
            }
            _ => {}
        }
    }

    fn propose(&self) -> Vec<Effect> {
        let mut effects = Vec::from_iter(self.open.keys().copied().map(Effect::Tool));
        match (&self.end, self.step(), self.conversing.map(|task| self.work(task))) {
            (Some(end), ..) if self.open.is_empty() => effects.push(end.clone()),
            // It has failed. What is under way is heard out, and nothing else begins.
            (Some(_), ..) => {
                effects.retain(|effect| matches!(effect, Effect::Tool(call) if self.tasks[self.open[call]].has_begun()))
            }
            (None, Some(step), _) => effects.push(step),
            (None, None, Some(Work::Converse)) => {
                effects.push(Effect::Model(ModelRequest {
                    purpose: Purpose::Answer,
                    direction: None,
                    tools: ToolUse::Allowed,
                }));
            }
            (None, None, Some(_)) => effects.extend(self.round.unfinished().unwrap_or_default()),
            (None, None, None) => {
                effects.extend(self.openable().filter_map(|task| self.request(task)).map(Effect::Call))
            }
        }
        effects
    }
}
