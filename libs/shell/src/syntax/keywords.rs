//! Keywords, and the words after some of them that the lexer has to read in another way.

use super::{Lexer, grammar::Outline, require, tokens::Place};
use crate::{
    Class,
    word::{Word, is_identifier, listed},
};

pub(super) fn is_keyword(word: &str) -> bool {
    listed("if then elif else fi while until for do done case esac function { } ! [[", word)
}

impl Lexer<'_> {
    pub(super) fn keyword(&mut self, keyword: &str, outline: &mut Outline) -> Option<Place> {
        match keyword {
            "!" => Some(Place::Start),
            "for" => self.for_head(outline),
            "case" => self.case_head(outline),
            "function" => self.function_head(outline),
            "[[" => {
                self.conditional()?;
                outline.test();
                Some(Place::Argument)
            }
            _ => {
                outline.syntax(keyword);
                Some(if listed("fi done esac }", keyword) { Place::Argument } else { Place::Start })
            }
        }
    }

    fn for_head(&mut self, outline: &mut Outline) -> Option<Place> {
        self.cursor.skip_blanks();
        if self.cursor.eat("((") {
            self.double_parentheses()?;
            self.cursor.skip_blanks();
            self.cursor.eat(";");
            outline.syntax("while [[ 1 ]] ;");
            return Some(Place::Start);
        }
        outline.syntax("for");
        outline.word(self.next_word()?);
        self.cursor.skip_blanks();
        if self.cursor.sees_word() {
            require(self.next_word()?.bare() == Some("in"))?;
            outline.syntax("in");
        }
        Some(Place::Argument)
    }

    fn case_head(&mut self, outline: &mut Outline) -> Option<Place> {
        outline.syntax("case");
        outline.word(self.next_word()?);
        require(self.next_word()?.bare() == Some("in"))?;
        outline.syntax("in");
        Some(Place::FirstPattern)
    }

    fn function_head(&mut self, outline: &mut Outline) -> Option<Place> {
        self.require_bash()?;
        outline.word(self.next_word()?);
        self.cursor.skip_blanks();
        self.cursor.eat("()");
        outline.syntax("( )");
        Some(Place::Start)
    }

    fn conditional(&mut self) -> Option<()> {
        self.require_bash()?;
        self.found.program("[[");
        self.found.class(Class::Reads);
        for pair in self.conditional_words()?.windows(2) {
            for (operator, operand) in [(&pair[0], &pair[1]), (&pair[1], &pair[0])] {
                if listed("-eq -ne -lt -le -gt -ge", &operator.text) {
                    self.found.variables.require_number(operand);
                }
            }
            require(pair[0].text != "-v" || is_identifier(&pair[1].text))?;
        }
        Some(())
    }

    /// Within `[[ ]]`, the shell's operators are comparisons, or parts of a regular expression.
    fn conditional_words(&mut self) -> Option<Vec<Word>> {
        let (mut words, mut open) = (Vec::new(), 0_usize);
        loop {
            self.found.spend_token()?;
            let is_apart = matches!(self.cursor.peek()?, ' ' | '\t');
            self.cursor.skip_blanks();
            if self.cursor.sees_word() {
                let word = self.next_word()?;
                if word.bare() == Some("]]") {
                    return (is_apart && open == 0).then_some(words);
                }
                words.push(word);
                continue;
            }
            match self.cursor.eat_any(&["&&", "|", "<", ">", "(", ")", "\n"])? {
                "(" => open += 1,
                ")" => open = open.checked_sub(1)?,
                "\n" => require(self.documents.is_empty())?,
                _ => {}
            }
        }
    }
}
