//! What holds for any line.

use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use remit_shell::{Class, classify};

#[test]
fn nesting_never_loses_a_program() {
    let places = [
        "ls | { @\n}",
        "( @\n) && ls",
        "if ls; then @\nfi",
        "for a in b; do @\ndone 2>&1",
        "case a in b) ls;; *) @\nesac",
        "echo \"$( @\n)\"",
        "a=${b:-$( @\n)}",
        "cat <( @\n)",
        "eval %",
        "nice bash -c %",
        "find . -exec bash -c % \\;",
        "trap % EXIT",
    ];
    for seed in 0..500 {
        let (mut dice, mut line) = (StdRng::seed_from_u64(seed), "rm a".to_owned());
        for _ in 0..dice.random_range(1..6) {
            let quoted = format!("'{}'", line.replace('\'', "'\\''"));
            line = places.choose(&mut dice).unwrap().replace('@', &line).replace('%', &quoted);
        }
        let command = classify(&line);
        assert!(command.class == Class::Destroys && command.programs.contains("rm"), "seed {seed}: {line}");
    }
}

#[test]
fn noise_never_hides_the_line_before_it() {
    let pieces: Vec<_> = "ls sed awk find tar xargs -I -exec case in esac for do done [[ ]] a= $ ${ $( $(( $' ( ) { } \
        [ ] , .. ; ;; & | < > << <& ` ' \" \\ # ~ * é 😀 x 1"
        .split(' ')
        .chain([" ", " ", " ", " ", "\n"])
        .collect();
    for seed in 0..5_000 {
        let mut dice = StdRng::seed_from_u64(seed);
        let noise: String = (0..dice.random_range(1..12)).map(|_| *pieces.choose(&mut dice).unwrap()).collect();
        let command = classify(&format!("rm a\n{noise}"));
        assert!(command.class >= Class::Destroys, "seed {seed}: {noise}");
        assert!(command.programs.contains("rm") || command.programs.contains("?"), "seed {seed}: {noise}");
    }
}

#[test]
fn deep_or_long_lines_need_little_stack_and_time() {
    let shapes = [
        ("( ", " )"),
        ("{ ", "; }"),
        ("$( ", ")"),
        ("\"${a:-", "}\""),
        ("$((", "))"),
        ("if ls; then ", "; fi"),
        ("ls | ", ""),
        ("ls && ", ""),
        ("a=1 ", ""),
        ("fi ; ( ", ""),
        ("env ", ""),
        ("eval ", ""),
        ("{[", "]}"),
        ("cat <<E\n$(", ""),
    ];
    let run = move || {
        for (open, close) in shapes {
            for times in [100, 1_500, 4_500, 100_000] {
                let (line, start) = (format!("{}rm a{}", open.repeat(times), close.repeat(times)), Instant::now());
                assert!(classify(&line).class >= Class::Destroys, "{open} {times} times");
                assert!(start.elapsed() < Duration::from_secs(10), "{open} {times} times");
            }
        }
    };
    std::thread::Builder::new().stack_size(256 * 1024).spawn(run).unwrap().join().unwrap();
}

#[test]
fn a_large_file_can_be_written_in_one_line() {
    let line = format!("cat > a <<'EOF'\n{}EOF", "print('$(rm a)')\n".repeat(20_000));
    assert_eq!(classify(&line).class, Class::Writes);
}
