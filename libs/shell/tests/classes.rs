//! Lines and their classes.

use remit_shell::{
    Class::{self, Destroys, Network, Reads, Unknown, Writes},
    classify,
};

fn check(class: Class, lines: &[&str]) {
    let wrong: Vec<_> = lines.iter().map(|line| (line, classify(line))).filter(|(_, got)| got.class != class).collect();
    assert!(wrong.is_empty(), "expected {class:?}: {wrong:#?}");
}

/// Each line may run something that it does not name.
fn check_hidden(lines: &[&str]) {
    check(Unknown, lines);
    let wrong: Vec<_> = lines.iter().filter(|line| !classify(line).programs.contains("?")).collect();
    assert!(wrong.is_empty(), "expected `?`: {wrong:#?}");
}

#[test]
fn everyday_reading_only_reads() {
    check(
        Reads,
        &[
            "",
            "# rm a",
            "ls -la | grep x",
            "cat *.txt | wc -l",
            "cd src && grep -rn 'rm -rf' . 2>/dev/null | sort -k2 | uniq -c | head -5",
            "ls >&2 2>&1 3>&- &>/dev/null",
            "/usr/bin/ls ~/a; /bin/cat é😀{𱡀",
            "LC_ALL=C sort data/*.csv",
            "find . -name '*.rs' -not -path \"$skip\" -exec grep -l x {} +",
            "find . -print0 | xargs -0 wc -l",
            "sed -n '1,10p;/we/{s/[^/]*$/e/g;p}' a",
            "sed ':a;N;$!ba;s|\\n| |g' -- \"$file\"",
            "awk -F'|' 'NR>1 && /a|b/ {s+=$2; print $1 \" > \"} $2>3 {n++}' *.csv",
            "git -C a status && git log --oneline -5 && git diff HEAD~1 -- \"$file\"; git branch -a; git stash list",
            "rg -n --glob '*.rs' todo src",
            "tar -tzf a.tgz; xxd -l 64 a; pip list; command -v rm; date +%F",
            "set -euo pipefail\nfor f in *.txt; do\n  echo \"$f: $(wc -l < a) ${f%.txt} ${#f}\"\ndone",
            "while IFS= read -r line; do printf '%s\\n' \"$line\"; done < <(ls)",
            "if [ -f \"$a\" ] && [[ $b =~ ^(x|y)$ || $# -gt 1 ]]; then echo done; elif ! [ \"$a\" = \"$b\" ]; then :; fi",
            "i=0; while [ $i -lt 3 ]; do i=$((i + 1)); done; for ((j = 0; j < 3; j++)); do echo $((j * 2)); done",
            "for n in {1..3}; do echo $((n * RANDOM)); done",
            "case $a in\n  rm|*.b) ls ;;\n  (*) pwd\nesac",
            "names=(a 'b c'\n d); echo \"${names[@]}\" ${names[0]} ${a:1:2} ${a:-b}",
            "show() { cat \"$1\"; }\nshow a",
            "cat <<'EOF'\n$(rm a) `rm b`\n EOF\nEOFrm\nEOF",
            "echo '$(rm a)' \"\\$(rm a)\" \\`rm a\\` a#b # ; rm a",
            "diff <(sort a) <(sort b)",
        ],
    );
}

#[test]
fn making_and_changing_files_writes() {
    check(
        Writes,
        &[
            "mkdir -p a && cp b a/",
            "cat > f <<'EOF'\n\\begin $(rm a)\nEOF",
            "cat <<EOF | tee f\nHello $USER, \\$(rm a)\nEOF\n",
            "> a",
            "echo a >> \"out/$name\"",
            "ls >| a",
            "ls >& a",
            "exec 3<> a",
            "{ ls; } > a",
            "echo a 2<b >/dev/stderr",
            "OUT=a; mkdir -p $OUT/{b,c}",
            "sed -i.bak s/a/b/ c",
            "sed s/a/b/ c -ni",
            "sed -n 's/a/b/gw out' c",
            "sed -e p -e '1w out' c",
            "find . -exec sed -i s/a/b/ {} +",
            "find . -fprint a",
            "sort -uo a b",
            "sort --out=a b",
            "sort -T -- -o a b",
            "uniq a b",
            "xxd -ps a b",
            "time -o a ls",
            "tar czf a.tgz src/*",
            "git add -A && git -c user.name=A commit -m \"$(cat <<'EOF'\nSay (why)\nEOF\n)\"",
            "git checkout -b a",
            "git diff --output=a",
        ],
    );
}

#[test]
fn removing_destroys() {
    check(
        Destroys,
        &[
            "rm -rf \"$a\"",
            "find . -delete",
            "find . >/dev/null -delete",
            "find . -name -exec -delete",
            "find . -exec echo {} + -delete",
            "tar cf a b --remove-files",
            "git reset --hard",
            "git clean -fd",
            "git checkout .",
            "git branch -D a",
            "git stash drop",
        ],
    );
}

#[test]
fn reaching_out_uses_the_network() {
    check(
        Network,
        &[
            "curl -sSL \"https://example.com/$page\" | jq .",
            "wget https://example.com",
            "git clone https://example.com/a",
            "git push -u origin main",
            "cat < /dev/tcp/example.com/80",
            "echo a > /dev/u'd'p/$host/53",
            "pip list --outdated",
        ],
    );
}

#[test]
fn a_program_is_found_wherever_it_stands() {
    let lines = [
        "ls | cat | cat\nrm a > b",
        "ls\n\\rm a",
        "(ls; { ! rm a & })",
        "until ls; do rm a; done",
        "f() { rm a; }",
        "function f { rm a; }",
        "echo $(case a in a) rm b;; esac)",
        "echo `ls` `rm a`",
        "echo `echo \\`rm a\\``",
        "echo \"$\\\n(rm a)\"",
        "echo ${a:-`rm b`}",
        "echo ${a#$(rm b)}",
        "echo \"${a/b/\"$(rm c)\"}\"",
        "echo $'\\\\'; rm a #'",
        "echo \\ #; rm a",
        "a=$(rm b)",
        "a=(b $(rm c))",
        "[[ a == $(rm b) ]]",
        "ls > >(rm a)",
        "cat <<< $(rm a)",
        "cat <<E\n  $(rm a)\nE",
        "cat <<E\n'`rm a`'\nE",
        "cat <<E; rm a\nb\nE",
        "cat <<A <<-'B'\nA\n\tb\\\n\tB\nrm a",
        "cat <<E'O'F\nEOF\nrm a",
        "# a \\\nrm b",
        "r\\m a",
        "\"r\"m a",
        "r\\\nm a",
        "$'\\x72\\155' a",
        "2>/dev/null rm a",
        "env -i TZ=UTC sudo -u b nice -n 5 nohup time -p timeout -s KILL 5 stdbuf -oL /bin/rm a",
        "command exec builtin eval 'rm a'",
        "ls | xargs -n1 rm",
        "ls | xargs -I{} rm {}",
        "find . -execdir sh -c 'rm \"$1\"' _ {} \\;",
        "bash -euo pipefail -c \"sh -c 'rm a'\"",
        "trap 'rm a' EXIT",
        "watch -n 1 'ls; rm a'",
    ];
    check(Destroys, &lines);
    for line in lines {
        assert!(classify(line).programs.contains("rm"), "{line}");
    }
}

#[test]
fn the_answer_has_every_class_and_program() {
    for (line, classes, programs) in [
        ("a=1", "", ""),
        ("sudo /bin/rm a | tee b", "reads writes destroys", "rm sudo tee"),
        ("./ls; /usr/bin/../../a/ls", "unknown", "./ls /usr/bin/../../a/ls"),
        ("python3 a.py > b", "writes unknown", "python3"),
        ("curl -o a https://example.com", "writes network", "curl"),
        ("curl https://example.com | sh", "reads network unknown", "? curl sh"),
        ("pip install a", "reads writes network unknown", "pip"),
        ("echo $(( $(rm a) ))", "reads destroys unknown", "? echo rm"),
        ("ls > \"$a\"", "reads writes unknown", "ls"),
        ("ls (", "unknown", "?"),
    ] {
        let command = classify(line);
        assert_eq!(command.classes.iter().map(|class| class.as_str()).collect::<Vec<_>>().join(" "), classes, "{line}");
        assert_eq!(Vec::from_iter(command.programs).join(" "), programs, "{line}");
    }
}

#[test]
fn a_function_counts_only_where_it_is_sure_to_be_defined() {
    check(
        Unknown,
        &[
            "perl; perl() { :; }",
            "false && perl() { :; }; perl",
            "(perl() { :; }); perl",
            "perl() { :; } & perl",
            "perl() { :; }; env perl",
            "perl() { :; }; bash -c perl",
            "perl() { :; }; unset perl; perl",
            "ls() { :; }",
            "f() { f | f & }; f",
        ],
    );
}

#[test]
fn a_computed_name_or_script_is_hidden() {
    check_hidden(&[
        "$a b",
        "$(echo rm) a",
        "r? a",
        "[r]m a",
        "{rm,a}",
        "~/rm",
        "eval \"$a\"",
        "bash a.sh",
        "bash -lc ls",
        "source a",
        "alias ls=rm",
        "env -S 'rm a'",
        "timeout $a ls",
        "ls | xargs env",
        "ls | xargs -I{} sh -c 'echo {}'",
        "find . -exec {} \\;",
        "find . -exec sh -c 'echo {}' \\;",
        "time ! rm a",
        "coproc rm a",
    ]);
}

#[test]
fn a_flag_that_runs_a_program_or_may_be_one_is_hidden() {
    check_hidden(&[
        "sed 1erm a",
        "sed 's/a/rm b/ e' c",
        "sed 's/[/]/a/e' c",
        "sed -f a b",
        "sed p \"$a\"",
        "awk 'BEGIN { system(\"rm a\") }'",
        "awk '{ print \";\" | \"sh\" }'",
        "awk '{ print /;/ > \"a\" }'",
        "awk 'BEGIN { \"rm a\" | getline }'",
        "sort *",
        "sort a$b",
        "sort --compress=rm",
        "find \"$a\"",
        "find . -exec echo \"$a\" -delete -name \\;",
        "rg --pre rm a",
        "tar xIf rm a",
        "tar xf a --to-c=rm",
        "tar tf host:a",
        "git -c core.pager=rm log",
        "git config alias.a '!rm b'",
        "git rebase -x 'rm a'",
        "git fetch --upload-pack=rm",
    ]);
}

#[test]
fn a_variable_that_can_run_code_is_hidden() {
    check_hidden(&[
        "PATH=. ls",
        "PATH+=:.; ls",
        "export LD_PRELOAD=a",
        "env BASH_ENV=a bash -c ls",
        "ANYTHING=1 ls",
        "for PATH in .; do ls; done",
        "read PATH",
        "printf -v PATH .",
        "printf %n PATH",
        "unset PATH",
        "((PATH = 1))",
        ": ${BASH_ENV:=a}",
        "ls {PATH}>/dev/null",
        "set -a",
        "read a; echo $((a))",
        "read a; [[ $a -eq 1 ]]",
        "read a; echo ${b[a]}",
        "read a; echo ${b:a}",
        "read a1; b=1; echo $((a$b))",
        "read a; [ $a ]",
        "echo $((_))",
        "echo ${!a}",
        "echo ${a@P}",
        "test -v 'a[$(rm b)]'",
        "declare -i a",
        "a=(); declare a='($(rm b))'",
    ]);
}

#[test]
fn bad_or_doubtful_syntax_is_hidden() {
    check_hidden(&[
        "echo 'a",
        "echo $(ls",
        "ls &&",
        "fi",
        "if ls; then ls",
        "ls\0",
        "cat <<E\na",
        "cat <<EF\nE\\\nF\nrm a\nEF",
        "echo $(cat <<E\nE)\nrm a\nE\n)",
        "echo \"${a:-'$(rm b)'}\"",
        "echo ${a:-<(rm b)}",
        "echo {$,}{a@P}",
        "echo {Z..a}'$(rm b)'",
        "echo >&'$(rm a)'",
        ">&-rm echo",
        "sh -c '[[ a || rm ]]'",
        "sh -c '((rm))'",
        "sh -c 'echo ${a:} #$(rm b)}'",
        "sh -c 'ls &>/dev/null rm a'",
    ]);
}
