//! What follows from a graph's edges: which node waits for which, and the faults that no run need show.

use std::collections::BTreeSet;

use super::{Flaw, Graph, Node, Way, ensure, work::Work};

/// For each node, those that can be reached from it in one step or more.
type Reach = Vec<BTreeSet<usize>>;

pub(super) struct Order {
    reach: Reach,
    /// Without the edges that close a cycle, but to leave that cycle by way of its head.
    forward: Reach,
    /// For each node that such an edge leads back to, the others on the way round.
    round: Reach,
}

impl Order {
    pub(super) fn of(nodes: &[Node], start: &[usize]) -> Self {
        fn descend(node: usize, nodes: &[Node], above: &mut Vec<usize>, kept: &mut [Option<Vec<usize>>]) {
            if kept[node].is_none() {
                above.push(node);
                let onward = Vec::from_iter(nodes[node].successors().filter(|next| !above.contains(next)));
                kept[node] = Some(onward.clone());
                onward.into_iter().for_each(|next| descend(next, nodes, above, kept));
                above.pop();
            }
        }
        let mut kept = vec![None; nodes.len()];
        start.iter().for_each(|first| descend(*first, nodes, &mut Vec::new(), &mut kept));
        let mut forward = reach(nodes.len(), |node| kept[node].clone().unwrap_or_default());
        let round = |head: usize| {
            let turns_back =
                |node: &usize| forward[head].contains(node) && nodes[*node].successors().any(|next| next == head);
            let last = Vec::from_iter((0..nodes.len()).filter(turns_back));
            forward[head]
                .iter()
                .copied()
                .filter(|node| last.iter().any(|last| last == node || forward[*node].contains(last)))
                .collect()
        };
        let round: Reach = (0..nodes.len()).map(round).collect();
        for (head, members) in round.iter().enumerate() {
            let exits = &forward[head] - members;
            members.iter().for_each(|member| forward[*member].extend(&exits));
        }
        Self { reach: reach(nodes.len(), |node| nodes[node].successors().collect()), forward, round }
    }

    /// Whether `later` can follow it without going round a cycle that has them both.
    fn precedes(&self, earlier: usize, later: usize) -> bool {
        let in_one_cycle = self.reach[later].contains(&earlier);
        let onward = if in_one_cycle { &self.forward } else { &self.reach };
        onward[earlier].contains(&later)
    }

    /// A node that is due waits for every branch that may yet lead to it, so a join runs once. The head of a cycle is
    /// the join of all that goes round.
    pub(super) fn holds_back(&self, earlier: usize, later: usize) -> bool {
        self.round[later].contains(&earlier) || (self.precedes(earlier, later) && !self.round[earlier].contains(&later))
    }
}

fn reach(nodes: usize, successors: impl Fn(usize) -> Vec<usize>) -> Reach {
    let from = |node| {
        let (mut seen, mut next) = (BTreeSet::new(), vec![node]);
        while let Some(node) = next.pop() {
            next.extend(successors(node).into_iter().filter(|next| seen.insert(*next)));
        }
        seen
    };
    (0..nodes).map(from).collect()
}

impl Graph {
    /// `given` are the keys that have a value from the start, besides those with a default.
    pub(super) fn check_flow(&self, given: &[&str]) -> Result<(), Flaw> {
        let is_set = |key: usize| self.keys[key].has_default || given.contains(&&*self.keys[key].name);
        let writers = |key| (0..self.nodes.len()).filter(move |node| self.nodes[*node].written().any(|own| own == key));
        // A bounded node leaves by its other edges only so often.
        let is_endless = |node: &Node, way: &Way| node.spec.max_visits.is_none() || matches!(way, Way::Limit);
        let endless = reach(self.nodes.len(), |place| {
            let node = &self.nodes[place];
            node.edges.iter().filter(|edge| is_endless(node, &edge.way)).flat_map(|edge| edge.to.clone()).collect()
        });
        self.each_node(|place, _| {
            let is_reached =
                self.start.iter().any(|first| *first == place || self.order.reach[*first].contains(&place));
            ensure(is_reached, "/name", "no edge leads here from the start")
        })?;
        self.each_node(|place, node| {
            let cycle = endless[place].iter().filter(|other| endless[**other].contains(&place));
            let cycle = Vec::from_iter(cycle.map(|other| format!("`{}`", self.nodes[*other].name())));
            let rule =
                format!("the cycle through {} need never end; give one of its nodes `max_visits`", cycle.join(", "));
            ensure(cycle.is_empty(), "/name", rule)?;
            for (at, key) in node.reads.iter().enumerate() {
                let is_written = is_set(*key) || writers(*key).any(|writer| self.order.precedes(writer, place));
                let rule = format!("nothing before it writes `{}`, which has no `default`", self.keys[*key].name);
                ensure(is_written, format!("/reads/{at}"), rule)?;
            }
            let mut before = self.nodes.iter().flat_map(|other| other.edges.iter().map(move |edge| (other, edge)));
            let follows_reply = before.all(|(other, edge)| {
                !edge.to.contains(&place) || matches!(other.work, Work::Converse) && !matches!(edge.way, Way::Limit)
            });
            let is_placed = !matches!(node.work, Work::AskedFor) || follows_reply && !self.start.contains(&place);
            ensure(is_placed, "/tool", "`asked_for` must come straight after a node with `converse`")
        })?;
        for (place, key) in self.keys.iter().enumerate().filter(|(_, key)| self.output.uses(&key.name)) {
            let rule = format!("nothing writes `{}`, which has no `default`", key.name);
            ensure(is_set(place) || writers(place).next().is_some(), "/output", rule)?;
        }
        self.side_by_side().into_iter().try_for_each(|(one, other)| self.check_pair(one, other))
    }

    fn each_node(&self, check: impl Fn(usize, &Node) -> Result<(), Flaw>) -> Result<(), Flaw> {
        self.nodes
            .iter()
            .enumerate()
            .try_for_each(|(place, node)| check(place, node).map_err(|flaw| flaw.of_node(place, node.name())))
    }

    fn check_pair(&self, first: usize, second: usize) -> Result<(), Flaw> {
        let (one, other) = (&self.nodes[first], &self.nodes[second]);
        let clash =
            one.written().find(|key| self.keys[*key].reducer.is_none() && other.written().any(|own| own == *key));
        let (pointer, fault) = match clash {
            Some(key) => ("/writes", format!("both write `{}`, which needs a `reducer` for that", self.keys[key].name)),
            None if one.work.converses() || other.work.converses() => ("/name", "a conversation runs by itself".into()),
            None => return Ok(()),
        };
        Err(Flaw::new(pointer, format!("`{}` can run at the same time, but {fault}", one.name()))
            .of_node(second, other.name()))
    }

    /// The pairs of nodes that can run in one super-step. It follows two branches of each fork, until they meet.
    fn side_by_side(&self) -> BTreeSet<(usize, usize)> {
        let forks = self.nodes.iter().flat_map(|node| &node.edges).map(|edge| &edge.to).chain([&self.start]);
        let (mut seen, mut next) = (BTreeSet::new(), Vec::new());
        let mut add = |next: &mut Vec<_>, one: usize, other: usize| {
            let pair = (one.min(other), one.max(other));
            next.extend((one != other && seen.insert(pair)).then_some(pair));
        };
        for fork in forks {
            fork.iter().for_each(|one| fork.iter().for_each(|other| add(&mut next, *one, *other)));
        }
        while let Some((one, other)) = next.pop() {
            // Either may be held back by a third.
            let moves = |node: usize, beside| {
                let onward = self.nodes[node].successors().filter(move |_| !self.order.holds_back(beside, node));
                onward.chain([node])
            };
            moves(one, other).for_each(|first| moves(other, one).for_each(|second| add(&mut next, first, second)));
        }
        seen.retain(|(one, other)| !self.order.holds_back(*one, *other) && !self.order.holds_back(*other, *one));
        seen
    }
}
