//! Parses a script's outline, and classes the commands, assignments, loops and functions in it.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::ControlFlow,
};

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::require;
use crate::{
    findings::Findings,
    limits, programs,
    word::{Word, is_identifier},
};

/// A script with a letter in place of each word: `a=1 ls -l | wc` is `v=1 w w | w`.
#[derive(Default)]
pub(super) struct Outline {
    text: String,
    /// By offset in the text.
    words: BTreeMap<usize, Word>,
    assignments: BTreeMap<usize, (String, Word)>,
}

impl Outline {
    pub(super) fn syntax(&mut self, token: &str) {
        self.text.extend([token, " "]);
    }

    pub(super) fn word(&mut self, word: Word) {
        self.words.insert(self.text.len(), word);
        self.syntax("w");
    }

    pub(super) fn assignment(&mut self, name: String, value: Word) {
        self.assignments.insert(self.text.len(), (name, value));
        self.empty_prefix();
    }

    /// Like a redirection, it can stand before a command or alone.
    pub(super) fn empty_prefix(&mut self) {
        self.syntax("v=1");
    }

    /// For `[[ ]]` and `(( ))`, whose insides the lexer has dealt with.
    pub(super) fn test(&mut self) {
        self.syntax("[[ 1 ]]");
    }

    pub(super) fn class_commands(mut self, found: &mut Findings) -> Option<()> {
        let tree = self.parse()?;
        let mut functions = BTreeSet::new();
        for statement in children(tree.root_node()) {
            // Only here is a definition sure to have run, and in this shell, by the time that its name is used.
            let is_sure = statement.kind() == "function_definition"
                && !self.text[statement.end_byte()..].trim_start().starts_with('&');
            let name = statement.child_by_field_name("name").filter(|_| is_sure);
            let function = name.and_then(|name| self.words.get(&name.start_byte())).map(|name| name.text.clone());
            let mut nodes = vec![statement];
            while let Some(node) = nodes.pop() {
                self.visit(node, &functions, found)?;
                nodes.extend(children(node));
            }
            if let Some(function) = function {
                found.variables.define_function(&function);
                functions.insert(function);
            }
        }
        // A word with no part in the tree would be a command that was missed.
        require(self.words.is_empty() && self.assignments.is_empty())
    }

    fn parse(&self) -> Option<Tree> {
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
        let mut reports = 0;
        let mut progress = |state: &ParseState| {
            reports += 1;
            // Recovering from an error is slow, and of no use.
            let gives_up = state.has_error() || reports > limits::PARSER_REPORTS;
            if gives_up { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let mut read = |offset: usize, _| self.text.as_bytes().get(offset..).unwrap_or_default();
        let tree =
            parser.parse_with_options(&mut read, None, Some(ParseOptions::new().progress_callback(&mut progress)));
        tree.filter(|tree| !tree.root_node().has_error())
    }

    fn visit(&mut self, node: Node<'_>, functions: &BTreeSet<String>, found: &mut Findings) -> Option<()> {
        match node.kind() {
            "command" => self.command(node, functions, found)?,
            "variable_assignment" => {
                if let Some((name, value)) = self.assignments.remove(&node.start_byte()) {
                    found.variables.assign(&name, value.is_number());
                }
            }
            "for_statement" => {
                let values = self.words_in(node.children_by_field_name("value", &mut node.walk()))?;
                let are_numbers = !values.is_empty() && values.iter().all(Word::is_number);
                found.variables.assign(&self.name(node, "variable")?, are_numbers);
            }
            "case_statement" | "case_item" => {
                drop(self.words_in(node.children_by_field_name("value", &mut node.walk()))?)
            }
            // In place of a known program, it is an alias by another name.
            "function_definition" if programs::is_known(&self.name(node, "name")?) => found.hidden(),
            _ => {}
        }
        Some(())
    }

    fn command(&mut self, node: Node<'_>, functions: &BTreeSet<String>, found: &mut Findings) -> Option<()> {
        let (prefix, words): (Vec<_>, _) =
            children(node).into_iter().partition(|child| child.kind() == "variable_assignment");
        let words = self.words_in(words)?;
        let program = words.first()?.literal();
        for (name, _) in prefix.iter().filter_map(|node| self.assignments.remove(&node.start_byte())) {
            if (name.as_str(), program) != ("IFS", Some("read")) {
                found.variables.export(&name);
            }
        }
        match program.filter(|name| functions.contains(*name)) {
            Some(function) => found.program(function),
            None => programs::run(&words, found, 0),
        }
        Some(())
    }

    /// Fails where the grammar took a keyword for a word, as it does with a stray `fi`.
    fn words_in<'a>(&mut self, nodes: impl IntoIterator<Item = Node<'a>>) -> Option<Vec<Word>> {
        let word = |node: Node<'_>| {
            require(node.byte_range().len() == 1)?;
            self.words.remove(&node.start_byte())
        };
        nodes.into_iter().map(word).collect()
    }

    fn name(&mut self, node: Node<'_>, field: &str) -> Option<String> {
        let word = self.words.remove(&node.child_by_field_name(field)?.start_byte())?;
        word.bare().filter(|name| is_identifier(name)).map(str::to_owned)
    }
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).collect()
}
