//! Reads a graph as it was written: every name must refer to something, and every expression be given what it names.

use remit_domain::{GraphSpec, NodeSpec, Targets, did_you_mean, limits};

use super::{
    Edge, Flaw, Graph, Node, Way, ensure,
    expression::{Expression, Template},
    flow::Order,
    state::{ITEM, Key, RESULT},
    step,
    work::Work,
};

impl Graph {
    pub fn compile(spec: &GraphSpec) -> Result<Self, Flaw> {
        let most = limits::GRAPH_NODES;
        ensure(
            spec.all_nodes().len() <= most,
            "/nodes",
            format!("a graph has up to {most} nodes, with those of its sub-graphs"),
        )?;
        Self::within(spec, &[], 1)
    }

    /// `given` are the names that the node around it has.
    pub(super) fn within(spec: &GraphSpec, given: &[&str], depth: usize) -> Result<Self, Flaw> {
        ensure(depth <= limits::GRAPH_DEPTH, "", format!("graphs go up to {} deep", limits::GRAPH_DEPTH))?;
        ensure(!spec.nodes.is_empty(), "/nodes", "a graph needs a node")?;
        ensure(
            spec.state.len() <= limits::GRAPH_KEYS,
            "/state",
            format!("a graph has up to {} keys", limits::GRAPH_KEYS),
        )?;
        let key = |(name, written): (&String, _)| {
            Key::compile(name, written).map_err(|flaw| flaw.under(&format!("/state{}", step(name))))
        };
        let keys = spec.state.iter().map(key).collect::<Result<Vec<_>, _>>()?;
        let names = Names {
            keys: spec.state.keys().map(String::as_str).collect(),
            nodes: spec.nodes.iter().map(|node| node.name.as_str()).collect(),
        };
        let node = |(place, node): (usize, &NodeSpec)| {
            names.node(place, node, &keys, depth).map_err(|flaw| flaw.of_node(place, node.name.as_str()))
        };
        let nodes = spec.nodes.iter().enumerate().map(node).collect::<Result<Vec<_>, _>>()?;
        let edges = nodes.iter().flat_map(|node| &node.edges).map(|edge| edge.to.len().max(1)).sum::<usize>();
        ensure(edges <= limits::GRAPH_EDGES, "/nodes", format!("a graph has up to {} edges", limits::GRAPH_EDGES))?;
        let start = spec.start.as_ref().map_or(Ok(vec![0]), |start| names.targets(start, "/start"))?;
        let output = Template::compile(&spec.output, &names.keys).map_err(|flaw| flaw.under("/output"))?;
        let graph = Self { order: Order::of(&nodes, &start), keys, nodes, start, output };
        graph.check_flow(given).map(|()| graph)
    }
}

struct Names<'a> {
    keys: Vec<&'a str>,
    nodes: Vec<&'a str>,
}

impl Names<'_> {
    fn node(&self, place: usize, spec: &NodeSpec, keys: &[Key], depth: usize) -> Result<Node, Flaw> {
        let name = spec.name.as_str();
        ensure(name != Targets::END, "/name", "`end` is where a branch ends, and cannot be a node's name")?;
        ensure(!self.nodes[..place].contains(&name), "/name", "an earlier node has this name")?;
        let read = |(place, name): (usize, &String)| self.key(name, &format!("/reads/{place}"));
        let reads = spec.reads.iter().enumerate().map(read).collect::<Result<Vec<_>, _>>()?;
        let mut given = Vec::from_iter(spec.reads.iter().map(String::as_str));
        let each = spec.each.as_ref().map(|each| Expression::compile(each, &given)).transpose();
        let each = each.map_err(|fault| Flaw::new("/each", fault))?;
        given.extend(ITEM.into_iter().filter(|_| each.is_some()));
        let work = Work::compile(spec, &given, depth)?;
        given.extend(RESULT.into_iter().filter(|_| !matches!(work, Work::Function)));

        let mut writes = Vec::new();
        for (name, value) in Template::fields(&spec.writes, &given).map_err(|flaw| flaw.under("/writes"))? {
            let pointer = format!("/writes{}", step(&name));
            let key = self.key(&name, &pointer)?;
            let rule = format!("each item would write `{name}`, which needs a `reducer` for that");
            ensure(each.is_none() || keys[key].reducer.is_some(), pointer, rule)?;
            writes.push((key, value));
        }
        let error_key = spec.error_key.as_ref().map(|name| self.key(name, "/error_key")).transpose()?;
        check_settings(spec, &work)?;
        Ok(Node { spec: spec.clone(), reads, each, work, writes, error_key, edges: self.edges(spec)? })
    }

    fn edges(&self, spec: &NodeSpec) -> Result<Vec<Edge>, Flaw> {
        let given = Vec::from_iter(spec.reads.iter().chain(spec.writes.keys()).map(String::as_str));
        let mut edges = Vec::new();
        for (place, route) in spec.routes.iter().enumerate() {
            let holds = Expression::compile(&route.when, &given)
                .map_err(|fault| Flaw::new(format!("/routes/{place}/when"), fault))?;
            let way = Way::When { holds, label: route.label.as_ref().unwrap_or(&route.when).clone() };
            edges.push(Edge { way, to: self.targets(&route.to, &format!("/routes/{place}/to"))? });
        }
        let (approval, end) = (spec.approval.as_ref(), Targets::Many(Vec::new()));
        let others = [
            (Way::Next, spec.next.as_ref().or(Some(&end)), "/next"),
            (Way::Rejected, approval.map(|it| &it.on_reject), "/approval/on_reject"),
            (Way::Expired, approval.and_then(|it| it.on_timeout.as_ref()), "/approval/on_timeout"),
            (Way::Error, spec.on_error.as_ref(), "/on_error"),
            (Way::Limit, spec.on_limit.as_ref(), "/on_limit"),
        ];
        for (way, targets, pointer) in others {
            edges.extend(targets.map(|to| self.targets(to, pointer)).transpose()?.map(|to| Edge { way, to }));
        }
        Ok(edges)
    }

    fn key(&self, name: &str, pointer: &str) -> Result<usize, Flaw> {
        place_of(name, &self.keys, "state key", pointer)
    }

    fn targets(&self, targets: &Targets, pointer: &str) -> Result<Vec<usize>, Flaw> {
        let names = targets.names().iter().filter(|name| name.as_str() != Targets::END);
        let mut places =
            names.map(|name| place_of(name.as_str(), &self.nodes, "node", pointer)).collect::<Result<Vec<_>, _>>()?;
        places.sort_unstable();
        places.dedup();
        Ok(places)
    }
}

fn place_of(name: &str, known: &[&str], kind: &str, pointer: &str) -> Result<usize, Flaw> {
    let missing = || Flaw::new(pointer, format!("there is no {kind} `{:.80}`{}", name, did_you_mean(name, known)));
    known.iter().position(|one| *one == name).ok_or_else(missing)
}

fn check_settings(spec: &NodeSpec, work: &Work) -> Result<(), Flaw> {
    ensure(spec.retry <= limits::NODE_RETRIES, "/retry", format!("expected 0 to {}", limits::NODE_RETRIES))?;
    let can_retry = matches!(work, Work::Call { .. }) && spec.approval.is_none() && spec.script.is_none();
    ensure(spec.retry == 0 || can_retry, "/retry", "that is for a named tool, an agent or memory")?;
    ensure(spec.error_key.is_none() || spec.on_error.is_some(), "/error_key", "that needs `on_error`")?;
    ensure(spec.on_limit.is_none() || spec.max_visits.is_some(), "/on_limit", "that needs `max_visits`")?;
    ensure(spec.max_visits != Some(0), "/max_visits", "expected at least 1")?;
    ensure(
        spec.each.is_none() || (!work.converses() && spec.context.is_none()),
        "/each",
        "the input and the conversation cannot fan out",
    )
}
